// Compiled to WebAssembly with debug information. A debugger stops in `stop_here`, and reads the
// caller's variables from where the allocator says they are.

__attribute__((noinline)) int stop_here(int value) {
    static volatile int last;
    return last = value;
}

__attribute__((export_name("weigh"))) int weigh(int count, int price) {
    int total = count * price;
    int seen = stop_here(total);
    return seen + total * count + price;
}
