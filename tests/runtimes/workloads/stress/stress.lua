-- Throws, recurses, collects, switches coroutines, loads code and forks, and prints a checksum.
local load = loadstring or load

local function descend(depth, ...)
  if depth == 0 then error({ size = select("#", ...) }) end
  return descend(depth - 1, depth, ...) + 1
end

local function deep(depth)
  return depth == 0 and 0 or deep(depth - 1) + 1
end

local function numbers(depth)
  return coroutine.wrap(function()
    for i = 1, 20 do coroutine.yield(depth > 0 and numbers(depth - 1)() + i or i) end
  end)
end

local Vector = {}
Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x }, Vector) end
Vector.__index = function(_, key) return #key end

local sum = 0
for round = 1, tonumber(arg[1]) * (jit and 3 or 1) do
  for depth = 1, 60 do sum = sum + select(2, pcall(descend, depth)).size end
  -- A fresh stack is reallocated as it grows, and shrunk by the collector.
  sum = sum + coroutine.wrap(deep)(3000)
  for _ = 1, 20 do for value in numbers(6) do sum = sum + value end end
  local vector, words = setmetatable({ x = 1 }, Vector), {}
  for i = 1, 3000 do
    sum = sum + (vector + vector).x + vector.missing
    words[i] = ("%d"):format(i * 7919 % 1000):gsub("%d", function(digit) return digit .. digit end)
  end
  table.sort(words, function(a, b) return a > b end)
  for i = 1, 100 do sum = sum + load("local x = 0 for i = 1, 100 do x = x + " .. i .. " end return x")() end
  sum = (sum + #words[1]) % 1000003
  collectgarbage()
  if round % 50 == 1 then os.execute("true") end
  if jit and round % 20 == 0 then jit.flush() end
end
print(sum)
