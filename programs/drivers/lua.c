/* Lua: runs the script in the second argument with the global `work` set to the first. */
#include "../common.h"
#include <lauxlib.h>
#include <lualib.h>

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    lua_State *lua = luaL_newstate();
    luaL_requiref(lua, LUA_GNAME, luaopen_base, 1);
    luaL_requiref(lua, LUA_STRLIBNAME, luaopen_string, 1);
    luaL_requiref(lua, LUA_TABLIBNAME, luaopen_table, 1);
    luaL_requiref(lua, LUA_MATHLIBNAME, luaopen_math, 1);
    lua_pushinteger(lua, work(argc, argv));
    lua_setglobal(lua, "work");
    REQUIRE(luaL_dostring(lua, argv[2]) == LUA_OK);
    const char *text = lua_tostring(lua, -1);
    absorb_bytes(text, strlen(text));
    return report();
}
