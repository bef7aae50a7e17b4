-- Names LuaJIT's traces for jitspy, as "function file:line", with the line where each trace starts:
--   JITSPY_HINTS=/tmp/lua-%p.hints LUA_INIT=@luajit.lua LD_PRELOAD=libjitspy.so luajit app.lua

if not jit then return end -- plain Lua reads LUA_INIT too
jit.off(true, true)
local util = require("jit.util")

-- The first of JITSPY_HINTS with %p in it: the others are the user's own, and shared by processes.
local function open_hints()
  local pattern = (os.getenv("JITSPY_HINTS") or ""):match("[^:]*%%p[^:]*")
  if not pattern then return nil, "JITSPY_HINTS has no path with %p in it" end
  local stat, cause = io.open("/proc/self/stat")
  if not stat then return nil, cause end
  local pid = stat:read("*l"):match("%d+")
  stat:close()
  return io.open((pattern:gsub("%%p", pid)), "w")
end

local hints, cause = open_hints()
if not hints then
  io.stderr:write("jitspy: luajit.lua: ", cause, "\n")
  return
end

-- A Lua function has no name of its own, so take the one that its first line gives it.
local function read_names(path)
  local names, number, file = {}, 0, io.open(path)
  if not file then return names end
  if file:seek("end") and file:seek("set") then -- a pipe's lines are the program's
    for line in file:lines() do
      number = number + 1
      names[number] = line:match("function%s+([%w_.:]+)%s*%(") or line:match("([%w_.]+)%s*=%s*function%f[^%w_]")
    end
  end
  file:close()
  return names
end

local names_by_path = {}

local function describe(func, pc)
  local info = util.funcinfo(func, pc)
  if not info.loc then return nil end
  local path = info.source:match("^@(.*)")
  if path and not names_by_path[path] then names_by_path[path] = read_names(path) end
  local name = path and names_by_path[path][info.linedefined]
  return (name and name .. " " or "") .. info.loc:gsub("%c", " ")
end

local places = {} -- by trace number

jit.attach(function(event, trace, func, pc, parent)
  if event == "start" then
    places[trace] = describe(func, pc) or places[parent]
  elseif event == "stop" then
    local code, address = util.tracemc(trace)
    hints:write(("%x %x %s\n"):format(address, #code, places[trace] or "trace " .. trace))
    hints:flush()
  end
end, "trace")
