local now = os.clock

local function mix_bits(x)
  return (x * 31 + 7) % 65521 * 17 % 32749
end

local function fold_bytes(n)
  local x = 1
  for i = 1, n do -- hot
    x = mix_bits(x + i) -- hot
  end -- hot
  return x
end

local function parse_record(n)
  return fold_bytes(n) + 1
end

local function load_orders(limit)
  local total = 0
  while now() < limit do total = total + parse_record(10000) end
  return total
end

local function bill_clients(limit)
  local total = 0
  while now() < limit do total = total + fold_bytes(10000) end
  return total
end

local function walk_tree(depth, limit)
  if depth > 0 then return walk_tree(depth - 1, limit) + 1 end
  local total = 0
  while now() < limit do total = total + fold_bytes(10000) end
  return total
end

local function compare_items(a, b)
  return fold_bytes(400 + a) < fold_bytes(400 + b)
end

local function rank_items(limit)
  local total = 0
  while now() < limit do
    local items = { 0, 1, 2, 3, 4, 5, 6, 7 }
    table.sort(items, compare_items)
    total = total + items[1]
  end
  return total
end

local function run_batch()
  return load_orders(now() + 0.01) + bill_clients(now() + 0.02) + walk_tree(20, now() + 0.03) + rank_items(now() + 0.04)
end

local finish, result = now() + os.getenv("BATCH_MS") / 1000, 0
while now() < finish do result = result + run_batch() end
print(result ~= 0 and "done" or "failed")
