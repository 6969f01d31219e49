/* setjmp and longjmp on WebAssembly exceptions. LLVM rewrites the calls into uses of setjmp.c. */
typedef struct {
    void *frame;
    unsigned label;
    /* What the exception points to. LLVM reads these two fields. */
    struct {
        void *buffer;
        int value;
    } thrown;
} jmp_buf[1];

__attribute__((returns_twice)) int setjmp(jmp_buf buffer);
_Noreturn void longjmp(jmp_buf buffer, int value);
