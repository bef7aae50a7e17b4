-- Luacheck checks its own source.
package.path = package.path .. ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"
local luacheck = require "luacheck"
local files = {}
for path in io.popen("find /usr/share/lua/5.1/luacheck -name '*.lua'"):lines() do files[#files + 1] = path end
for _ = 1, 4 do print(luacheck(files).warnings) end
