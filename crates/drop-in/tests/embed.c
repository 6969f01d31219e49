// Uses the C API as any embedder would: `embed FILE.wat [CACHE.toml]` prints fib(20), and the traps
// with which fuel and an epoch end an endless loop.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wasmtime.h>

static void must(wasmtime_error_t *error) {
    if (!error) return;
    wasm_name_t message;
    wasmtime_error_message(error, &message);
    fprintf(stderr, "embed: %.*s\n", (int)message.size, message.data);
    exit(1);
}

static wasm_byte_vec_t read_module(const char *path) {
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    if (!file) perror(path), exit(1);
    wasm_byte_vec_t wasm;
    must(wasmtime_wat2wasm(text, fread(text, 1, sizeof text, file), &wasm));
    fclose(file);
    return wasm;
}

// Prints the result or the trap of the export `name`, which takes and gives `arity` values.
static void call(wasmtime_context_t *context, wasmtime_instance_t *instance, const char *name, size_t arity) {
    wasmtime_extern_t export;
    if (!wasmtime_instance_export_get(context, instance, name, strlen(name), &export)) exit(1);
    wasmtime_val_t argument = {.kind = WASMTIME_I32, .of.i32 = 20}, result;
    wasm_trap_t *trap = NULL;
    must(wasmtime_func_call(context, &export.of.func, &argument, arity, &result, arity, &trap));
    wasmtime_trap_code_t code;
    if (!trap) {
        printf("%d\n", result.of.i32);
    } else if (wasmtime_trap_code(trap, &code)) {
        puts(code == WASMTIME_TRAP_CODE_OUT_OF_FUEL ? "fuel" : code == WASMTIME_TRAP_CODE_INTERRUPT ? "epoch" : "?");
        wasm_trap_delete(trap);
    }
}

int main(int argc, char **argv) {
    wasm_config_t *config = wasm_config_new();
    wasmtime_config_consume_fuel_set(config, true);
    wasmtime_config_epoch_interruption_set(config, true);
    wasmtime_config_debug_info_set(config, true);
    if (argc > 2) must(wasmtime_config_cache_config_load(config, argv[2]));
    wasm_engine_t *engine = wasm_engine_new_with_config(config);

    wasm_byte_vec_t wasm = read_module(argv[1]);
    wasmtime_module_t *module;
    must(wasmtime_module_new(engine, (uint8_t *)wasm.data, wasm.size, &module));
    wasmtime_store_t *store = wasmtime_store_new(engine, NULL, NULL);
    wasmtime_context_t *context = wasmtime_store_context(store);
    must(wasmtime_context_set_fuel(context, 10000000));
    wasmtime_context_set_epoch_deadline(context, 1);
    wasmtime_instance_t instance;
    wasm_trap_t *trap = NULL;
    must(wasmtime_instance_new(context, module, NULL, 0, &instance, &trap));

    call(context, &instance, "fib", 1);
    call(context, &instance, "spin", 0);
    must(wasmtime_context_set_fuel(context, UINT64_MAX));
    wasmtime_engine_increment_epoch(engine);
    call(context, &instance, "spin", 0);

    wasmtime_store_delete(store);
    wasmtime_module_delete(module);
    wasm_byte_vec_delete(&wasm);
    wasm_engine_delete(engine);
}
