function mix_bits(x)
    (x * 31 + 7) % 65521 * 17 % 32749
end

function fold_bytes(n)
    x = 1
    for i in 1:n # hot
        x = mix_bits(x + i) # hot
    end # hot
    x
end

const SIZE = Ref(10000)

parse_record(n) = fold_bytes(n) + 1

function load_orders(until)
    total = 0
    while time() < until total += parse_record(SIZE[]) end
    total
end

function bill_clients(until)
    total = 0
    while time() < until total += fold_bytes(SIZE[]) end
    total
end

function walk_tree(depth, until)
    depth > 0 && return walk_tree(depth - 1, until) + 1
    total = 0
    while time() < until total += fold_bytes(SIZE[]) end
    total
end

compare_items(a, b) = fold_bytes(1000 + a) < fold_bytes(1000 + b)

function rank_items(until)
    total = 0
    while time() < until total += sort(collect(0:7); lt=compare_items)[1] end
    total
end

run_batch() = load_orders(time() + 0.01) + bill_clients(time() + 0.02) + walk_tree(20, time() + 0.03) + rank_items(time() + 0.04)

cpu_us() = ccall(:clock, Clong, ())

function main()
    result = run_batch()
    finish = cpu_us() + 1000 * parse(Int, ENV["BATCH_MS"])
    while cpu_us() < finish result += run_batch() end
    println(result != 0 ? "done" : "failed")
end
main()
