# As phases.py.
require "socket"
ROUND = ARGV[1].to_f

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def compute
  finish, x = now + 0.3 * ROUND, 1
  2000.times { |i| x = (x * 31 + i) % 65521 } while now < finish
end

def take_nap = sleep(0.5 * ROUND)

def await_reply(connection) = IO.select([connection], nil, nil, 0.2 * ROUND)

def run_rounds
  pair = UNIXSocket.pair
  ARGV[0].to_i.times do
    compute
    take_nap
    await_reply(pair[0])
  end
end

puts "ready"
$stdout.flush
run_rounds
