# Spends CPU time in `burn`, called in each way that a stack can come about.
require "fiddle"

SECONDS = Float(ARGV[0])

def now
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

def burn(seconds = SECONDS)
  finish = now + seconds
  while now < finish
    i = 0
    i += 1 while i < 5000
  end
end

module Shop
  class Orders
    def parse
      burn # in Orders.parse
    end

    def self.load
      [1].each_slice(1) { burn }
    end
  end
end

def größe
  burn
end

def in_fiber
  Fiber.yield
  burn
end

class Comparer < Fiddle::Closure
  def call(_left, _right)
    burn
    0
  end
end

def sorts
  pointer, size = Fiddle::TYPE_VOIDP, Fiddle::TYPE_SIZE_T
  qsort = Fiddle::Function.new(Fiddle::Handle::DEFAULT["qsort"], [pointer, size, size, pointer], Fiddle::TYPE_VOID)
  qsort.call(+"12345678", 2, 4, Comparer.new(Fiddle::TYPE_INT, [pointer, pointer]))
end

def in_thread
  burn
end

def in_child
  burn
end

# Each method is freed soon after it ran, so that later ones take its addresses.
def evaluates
  (100...200).each do |number|
    made = Object.new
    made.instance_eval("def made_#{number}; burn(#{SECONDS / 50}); end", "made #{number}")
    send("calls_#{number % 2}", made, "made_#{number}")
    GC.start(full_mark: false) if number % 5 == 0
  end
end

def calls_0(object, name)
  object.send(name)
end

def calls_1(object, name)
  object.send(name)
end

def collects
  finish = now + SECONDS
  GC.start while now < finish
end

def too_deep(depth)
  depth.zero? ? burn : too_deep(depth - 1)
end

Shop::Orders.new.parse
Shop::Orders.load
größe
fiber = Fiber.new { in_fiber }
2.times { fiber.resume }
sorts
evaluates
collects
too_deep(1500)
Process.wait(fork { in_child })
Thread.new { in_thread }.join
