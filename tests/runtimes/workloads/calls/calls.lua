-- Does nothing but call, and prints its CPU time.
local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local start = os.clock()
for _ = 1, tonumber(arg[1]) * (jit and 10 or 1) do fibonacci(25) end
print(os.clock() - start)
