package gobinary

import (
	"slices"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

// The runtime functions whose machine code has the addresses of the variables.
const (
	procresize     = "runtime.procresize"                // old := gomaxprocs
	osinit         = "runtime.osinit"                    // ncpu = getproccount()
	updateProcs    = "runtime.sysmonUpdateGOMAXPROCS"    // custom := sched.customGOMAXPROCS
	gcinit         = "runtime.gcinit"                    // gcController.init(…)
	controllerInit = "runtime.(*gcControllerState).init" // the callee above
	endCollection  = "runtime.gcMarkTermination"         // work.cpuStats.accumulate(…)
	addCPUStats    = "runtime.(*cpuStats).accumulate"    // the callee above

	// These two are used only to tell which Go release the runtime is from.
	readMemoryLimit = "runtime.readGOMEMLIMIT"
	procsUpdater    = "runtime.updateMaxProcsGoroutine"
)

type refKind int

const (
	load refKind = iota
	store
	addressOf
	call
)

// ref is an instruction's use of a fixed address.
type ref struct {
	kind refKind
	addr uint64
	size int // bytes loaded or stored
}

// decoder lists the fixed addresses that the code at pc uses, in order.
type decoder func(code []byte, pc uint64) []ref

func firstAddress(refs []ref, kind refKind, size int) uint64 {
	for _, r := range refs {
		if r.kind == kind && r.size == size {
			return r.addr
		}
	}
	return 0
}

// findGomaxprocs takes the first 32-bit variable that procresize loads, provided
// that it later takes that variable's address, as it does to store the new value.
func findGomaxprocs(refs []ref) uint64 {
	addr := firstAddress(refs, load, 4)
	later := refs[slices.Index(refs, ref{load, addr, 4})+1:]
	if slices.Contains(later, ref{kind: addressOf, addr: addr}) || slices.Contains(later, ref{store, addr, 4}) {
		return addr
	}
	return 0
}

// receiverOf returns the address taken just before the call to method.
func receiverOf(refs []ref, method uint64) uint64 {
	if i := slices.Index(refs, ref{kind: call, addr: method}); i > 0 && refs[i-1].kind == addressOf {
		return refs[i-1].addr
	}
	return 0
}

func decodeAMD64(code []byte, pc uint64) []ref {
	var refs []ref
	for len(code) > 0 {
		inst, err := x86asm.Decode(code, 64)
		if err != nil || inst.Len == 0 {
			break // the start of the next instruction is unknown
		}
		code, pc = code[inst.Len:], pc+uint64(inst.Len)
		if target, ok := inst.Args[0].(x86asm.Rel); ok && inst.Op == x86asm.CALL {
			refs = append(refs, ref{kind: call, addr: pc + uint64(target)})
		}
		for i, arg := range inst.Args {
			mem, ok := arg.(x86asm.Mem)
			if !ok || mem.Base != x86asm.RIP {
				continue
			}
			r := ref{load, pc + uint64(int32(mem.Disp)), inst.MemBytes}
			switch {
			case inst.Op == x86asm.LEA:
				r.kind, r.size = addressOf, 0
			case i == 0 && (inst.Op == x86asm.MOV || inst.Op == x86asm.XCHG):
				r.kind = store
			}
			refs = append(refs, r)
		}
	}
	return refs
}

// decodeARM64 follows the sequences that reach a global: ADRP for its page,
// then an ADD, a load or store, or both. arm64asm hides immediate operands, so
// those come from the encoding.
func decodeARM64(code []byte, pc uint64) []ref {
	const noRegister = 32
	var refs []ref
	base, value := uint32(noRegister), uint64(0) // what the previous instruction computed
	for ; len(code) >= 4; code, pc = code[4:], pc+4 {
		inst, err := arm64asm.Decode(code)
		dest, usesBase, imm := inst.Enc&31, inst.Enc>>5&31 == base, uint64(inst.Enc>>10&0xfff)
		base = noRegister
		if err != nil {
			continue
		}
		target, _ := inst.Args[0].(arm64asm.PCRel)
		operand, _ := inst.Args[1].(arm64asm.PCRel)
		switch {
		case inst.Op == arm64asm.BL:
			refs = append(refs, ref{kind: call, addr: pc + uint64(target)})
		case inst.Op == arm64asm.ADRP:
			base, value = dest, pc&^0xfff+uint64(operand)
		case inst.Op == arm64asm.ADR: // an external linker's shorter form
			base, value = dest, pc+uint64(operand)
			refs = append(refs, ref{kind: addressOf, addr: value})
		case usesBase && inst.Enc&0xffc00000 == 0x91000000: // ADD Xd, Xn, #imm
			base, value = dest, value+imm
			refs = append(refs, ref{kind: addressOf, addr: value})
		case usesBase && inst.Enc&0x3f000000 == 0x39000000: // LDR or STR Rt, [Xn, #imm*size]
			r := ref{kind: load, size: 1 << (inst.Enc >> 30)}
			if inst.Enc>>22&3 == 0 {
				r.kind = store
			}
			r.addr = value + imm*uint64(r.size)
			refs = append(refs, r)
		}
	}
	return refs
}
