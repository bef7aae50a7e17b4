# As quarters.py.
TABLE = Array.new(1 << 19) { |i| (i * 1664525 + 1013904223) % (1 << 19) }

def mix_bits(count, state)
  count.times { |i| state = (state * 31 + i) % 1000003 }
  state
end

def format_rows(count, state)
  count.times { |i| state += "#{i}:#{state & 255}".size }
  state
end

def count_keys(count, state)
  counts = Hash.new(0)
  count.times { |i| counts[i & 1023] += 1 }
  state + counts.size
end

def walk_table(count, state)
  at = state % TABLE.size
  while (count -= 1) >= 0
    at = TABLE[at]
  end
  at
end

def run_rounds(rounds, mixes, rows, keys, steps)
  state = 1
  rounds.times { state = walk_table(steps, count_keys(keys, format_rows(rows, mix_bits(mixes, state)))) }
  state
end

puts run_rounds(*ARGV.map(&:to_i))
