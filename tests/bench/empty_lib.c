/* The least that a preloaded library can cost. */
__attribute__((visibility("default"))) void jitspy_bench_nothing(void)
{
}
