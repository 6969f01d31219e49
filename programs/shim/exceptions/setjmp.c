/* The functions that `-mllvm -wasm-enable-sjlj` calls, which Debian's wasi-libc lacks. */
#include "setjmp.h"

/* LLVM's number for the tag `__c_longjmp`. */
enum { LONGJMP_TAG = 1 };

__asm__(".globl __c_longjmp\n.tagtype __c_longjmp i32\n__c_longjmp:");

void __wasm_setjmp(jmp_buf buffer, unsigned label, void *frame) {
    buffer->frame = frame;
    buffer->label = label;
}

/* Which setjmp of `frame` filled the buffer, or 0 if another frame did. */
unsigned __wasm_setjmp_test(jmp_buf buffer, void *frame) {
    return buffer->frame == frame ? buffer->label : 0;
}

void __wasm_longjmp(jmp_buf buffer, int value) {
    buffer->thrown.buffer = buffer;
    buffer->thrown.value = value ? value : 1;
    __builtin_wasm_throw(LONGJMP_TAG, &buffer->thrown);
}
