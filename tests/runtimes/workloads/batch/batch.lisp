(defun now ()
  (multiple-value-bind (seconds microseconds) (sb-ext:get-time-of-day)
    (+ (* seconds 1000000) microseconds)))

(defun mix_bits (x)
  (mod (* (mod (+ (* x 31) 7) 65521) 17) 32749))

(defun fold_bytes (n)
  (let ((x 1))
    (dotimes (i n x) ; hot
      (setf x (mix_bits (+ x i)))))) ; hot

(defun parse_record (n) (1+ (fold_bytes n)))

(defun load_orders (limit) (loop while (< (now) limit) sum (parse_record 10000)))

(defun bill_clients (limit) (loop while (< (now) limit) sum (fold_bytes 10000)))

(defun walk_tree (depth limit)
  (if (plusp depth)
      (1+ (walk_tree (1- depth) limit))
      (loop while (< (now) limit) sum (fold_bytes 10000))))

(defun compare_items (a b) (< (fold_bytes (+ 400 a)) (fold_bytes (+ 400 b))))

(defun rank_items (limit)
  (loop while (< (now) limit) sum (first (sort (list 0 1 2 3 4 5 6 7) #'compare_items))))

(defun run_batch ()
  (+ (load_orders (+ (now) 10000)) (bill_clients (+ (now) 20000))
     (walk_tree 20 (+ (now) 30000)) (rank_items (+ (now) 40000))))

(defvar *span* (* 1000 (parse-integer (sb-ext:posix-getenv "BATCH_MS"))))
(defun repeat ()
  (loop with end = (+ (get-internal-run-time) *span*) while (< (get-internal-run-time) end) sum (run_batch)))
(write-line (if (zerop (repeat)) "failed" "done"))
