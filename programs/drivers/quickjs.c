/* QuickJS: runs the script in the second argument with the global `work` set to the first. */
#include "../common.h"
#include <quickjs.h>

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    JSContext *context = JS_NewContext(JS_NewRuntime());
    JS_SetPropertyStr(context, JS_GetGlobalObject(context), "work",
                      JS_NewInt32(context, work(argc, argv)));
    JSValue result = JS_Eval(context, argv[2], strlen(argv[2]), "script", JS_EVAL_TYPE_GLOBAL);
    if (JS_IsException(result)) fail(JS_ToCString(context, JS_GetException(context)));
    const char *text = JS_ToCString(context, result);
    absorb_bytes(text, strlen(text));
    return report();
}
