# Does nothing but call, and prints its CPU time.
def fibonacci(n)
  n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2)
end

start = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
Integer(ARGV[0]).times { fibonacci(25) }
puts Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) - start
