-- Spends CPU time in `burn`, called in each way that a stack can come about.
local SECONDS = tonumber(arg[1])
local load = loadstring or load

function burn(seconds)
  local finish, x = os.clock() + (seconds or SECONDS), 0
  while os.clock() < finish do
    for i = 1, 20000 do x = x + i end
  end
  return x
end

local Orders = {}

function Orders:parse()
  burn() -- in Orders.parse
end

Orders.load = function(...)
  burn()
  return ...
end

local function in_coroutine()
  coroutine.yield()
  burn()
end

local function resumes()
  local thread = coroutine.create(in_coroutine)
  coroutine.resume(thread)
  coroutine.resume(thread)
end

local function compares()
  burn()
end

local function sorts()
  table.sort({ 1, 2 }, compares)
end

local Lazy = {
  __index = function() burn() end,
}

local function indexes()
  local _ = setmetatable({}, Lazy).missing
end

local function handles() burn() end

local function throws()
  xpcall(function() error("thrown") end, handles)
end

local function calls_0(made) made() end
local function calls_1(made) made() end

-- Each function is freed soon after it ran, so that later ones take its addresses.
local function evaluates()
  for number = 100, 199 do
    local code = ("local function made_%d()\n burn(%f)\nend\nreturn made_%d"):format(number, SECONDS / 50, number)
    ;(number % 2 == 0 and calls_0 or calls_1)(load(code)())
    collectgarbage()
  end
end

local function allocates()
  local finish, kept = os.clock() + 2 * SECONDS, {}
  while os.clock() < finish do
    for i = 1, 2000 do kept[i] = { i } end
  end
end

local function too_deep(depth)
  if depth == 0 then burn() else too_deep(depth - 1) end
end

Orders:parse()
Orders.load(1, 2, 3)
resumes()
sorts()
indexes()
throws()
evaluates()
allocates()
too_deep(1500)
