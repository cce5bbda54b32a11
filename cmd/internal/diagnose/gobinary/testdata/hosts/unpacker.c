// Runs a static program as an executable packer's stub does: from anonymous
// memory, while /proc/PID/exe and the auxiliary vector still describe the stub.
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
	int file = open(argv[1], O_RDONLY);
	Elf64_Ehdr header;
	if (pread(file, &header, sizeof header, 0) < 0) return 1;
	for (int i = 0; i < header.e_phnum; i++) {
		Elf64_Phdr p;
		if (pread(file, &p, sizeof p, header.e_phoff + i * sizeof p) < 0) return 1;
		if (p.p_type != PT_LOAD) continue;
		void *at = mmap((void *)p.p_vaddr, p.p_memsz, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
		if (at == MAP_FAILED || pread(file, at, p.p_filesz, p.p_offset) < 0) return 1;
		mprotect(at, p.p_memsz, PROT_READ | (p.p_flags & PF_W ? PROT_WRITE : 0) | (p.p_flags & PF_X ? PROT_EXEC : 0));
	}
	// The kernel left argc just below argv.
	__asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(argv - 1), "r"(header.e_entry));
}
