# Changes its frames in every way that it can, and prints a checksum.
def fail_at(depth)
  raise ArgumentError if depth.zero?
  fail_at(depth - 1)
ensure
  depth += 1
end

def recurse(depth)
  return 0 if depth.zero?
  depth % 16 == 1 ? [depth - 1].sum { |less| recurse(less) } + 1 : recurse(depth - 1) + 1
end

def work(seed)
  total = recurse(800)
  numbers = Enumerator.new { |out| 60.times { |i| out << i } }
  60.times { total += numbers.next }
  20.times do |i|
    begin
      fail_at(30)
    rescue ArgumentError
      total += catch(:done) { loop { throw :done, i } }
    end
    made = Class.new { class_eval "def f#{seed}_#{i}; (0..#{i} + 50).sum { |x| x }; end" }
    total += made.new.send("f#{seed}_#{i}") + Array.new(200) { |n| "text #{n}" }.size
  end
  total
end

checksum = 0
Integer(ARGV[0]).times do |turn|
  threads = Array.new(2) { |n| Thread.new { work(n) } }
  checksum += work(turn) + threads.sum(&:value)
  next unless turn % 8 == 0
  GC.respond_to?(:compact) ? GC.compact : GC.start
  checksum += Process.wait2(fork { exit!(work(turn) % 100) })[1].exitstatus
end
puts checksum
