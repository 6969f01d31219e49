/* Debian's wasi-libc has no setjmp. Lua needs it only to raise errors, which here end the run. */
#include <stdlib.h>
typedef int jmp_buf;
#define setjmp(buffer) 0
#define longjmp(buffer, value) abort()
