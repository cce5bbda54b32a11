// A C program with Go in it, from an archive or a shared library.
void Hello(void);

int main(void) {
	Hello();
	return 0;
}
