# Does nothing but call, and prints its CPU time.
use strict;
use Time::HiRes qw(clock_gettime CLOCK_PROCESS_CPUTIME_ID);

sub fibonacci {
    my ($n) = @_;
    return $n < 2 ? $n : fibonacci($n - 1) + fibonacci($n - 2);
}

my $start = clock_gettime(CLOCK_PROCESS_CPUTIME_ID);
fibonacci(21) for 1 .. $ARGV[0];
print clock_gettime(CLOCK_PROCESS_CPUTIME_ID) - $start, "\n";
