define i64 @spin_in_llvm(i64 %count) noinline {
entry:
  br label %loop
loop:
  %left = phi i64 [ %count, %entry ], [ %next, %loop ]
  %next = sub i64 %left, 1
  call void asm sideeffect "", ""()
  %done = icmp eq i64 %next, 0
  br i1 %done, label %end, label %loop
end:
  ret i64 %next
}

define i32 @main() {
  call i64 @spin_in_llvm(i64 1000000000)
  ret i32 0
}
