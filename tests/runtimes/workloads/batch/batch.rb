def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
def cpu_time = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)

def mix_bits(x)
  (x * 31 + 7) % 65521 * 17 % 32749
end

def fold_bytes(n)
  x = 1
  i = 0
  while i < n # hot
    x = mix_bits(x + i) # hot
    i += 1 # hot
  end # hot
  x
end

def parse_record(n)
  fold_bytes(n) + 1
end

def load_orders(limit)
  total = 0
  total += parse_record(10_000) while now < limit
  total
end

def bill_clients(limit)
  total = 0
  total += fold_bytes(10_000) while now < limit
  total
end

def walk_tree(depth, limit)
  return walk_tree(depth - 1, limit) + 1 if depth > 0
  total = 0
  total += fold_bytes(10_000) while now < limit
  total
end

def compare_items(a, b)
  fold_bytes(400 + a) - fold_bytes(400 + b)
end

def rank_items(limit)
  total = 0
  total += (0..7).to_a.sort { |a, b| compare_items(a, b) }[0] while now < limit
  total
end

def run_batch
  load_orders(now + 0.01) + bill_clients(now + 0.02) + walk_tree(20, now + 0.03) + rank_items(now + 0.04)
end

finish = cpu_time + ENV["BATCH_MS"].to_i / 1000.0
result = 0
result += run_batch while cpu_time < finish
puts(result != 0 ? "done" : "failed")
