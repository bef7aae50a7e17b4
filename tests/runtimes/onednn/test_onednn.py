"""oneDNN's kernels, which move the stack pointer to the heap when the matrices are long."""

from harness import need
from harness.recorder import jitspy_record

PRODUCTS = """
#include <dnnl.h>
enum { M = 64, K = 3000 };
static float a[M * K], b[K * M], c[M * M];
int main(void) { for (int i = 0; i < 400; i++) dnnl_sgemm('N', 'N', M, M, K, 1, a, K, b, M, 0, c, M); }
"""


def test_stacks_through_kernels_are_whole(box, sampler):
    built = box.bare(["cc", "-xc", "-", "-ldnnl", "-o", "products"], stdin=PRODUCTS, check=False)
    need(built.status == 0, "oneDNN")
    stacks = jitspy_record(box, ["./products"], {"OMP_NUM_THREADS": 1}, sampler=sampler).stacks()
    products = sum(weight for stack, weight in stacks.items() if "dnnl_sgemm" in stack and "main" in stack)
    lost = sum(weight for stack, weight in stacks.items() if stack[0] == "[truncated]")
    assert products and lost <= 0.05 * products, stacks
