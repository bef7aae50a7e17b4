# Does nothing but call, and prints its CPU time.
sub fibonacci {
    my ($n) = @_;
    return $n < 2 ? $n : fibonacci($n - 1) + fibonacci($n - 2);
}

fibonacci(21) for 1 .. $ARGV[0];
my ($user, $system) = times;
print $user + $system, "\n";
