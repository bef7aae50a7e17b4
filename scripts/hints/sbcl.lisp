;;; Names every code object of SBCL for jitspy, also after a collection has moved it:
;;;   JITSPY_HINTS=/tmp/sbcl-%p.hints LD_PRELOAD=libjitspy.so sbcl --noinform --load sbcl.lisp --script app.lisp

(defpackage :jitspy-hints (:use :common-lisp))
(in-package :jitspy-hints)

(defvar *hints* nil)
(defvar *lock* (sb-thread:make-mutex :name "jitspy hints"))
(defvar *addresses* (make-hash-table :test 'eq :weakness :key :synchronized t)
  "Where each code object that can move was when its line was written.")

(defun hints-path ()
  "The first of JITSPY_HINTS with %p in it: the others are the user's own, and shared by processes."
  (let* ((all (or (sb-ext:posix-getenv "JITSPY_HINTS") ""))
         (mark (or (search "%p" all) (error "JITSPY_HINTS has no path with %p in it")))
         (path (subseq all (1+ (or (position #\: all :end mark :from-end t) -1)) (position #\: all :start mark))))
    (loop for at = (search "%p" path) while at
          do (setf path (format nil "~a~d~a" (subseq path 0 at) (sb-unix:unix-getpid) (subseq path (+ at 2)))))
    (sb-ext:parse-native-namestring path)))

(defun write-hint (start size name)
  (when (plusp size)
    (let* ((*package* (find-package :common-lisp-user))
           (text (if (stringp name)
                     name
                     (write-to-string name :case :downcase :escape t :pretty nil :readably nil :length 8 :level 3))))
      (format *hints* "~x ~x ~a~%" start size (substitute-if #\Space (lambda (c) (char< c #\Space)) text)))))

(defun write-assembler-routines (start)
  (let ((table (sb-kernel:%code-debug-info sb-fasl:*assembler-routines*)))
    (maphash (lambda (name span)
               (write-hint (+ start (first span)) (1+ (- (second span) (first span))) name))
             (if (listp table) (first table) table))))

(defun code-name (code)
  (if (plusp (sb-kernel:code-n-entries code))
      (sb-kernel:%simple-fun-name (sb-kernel:%code-entry-point code 0))
      "sbcl trampolines"))

(defun code-start (code)
  (sb-sys:sap-int (sb-kernel:code-instructions code)))

;; Walking the heap is safe only before the program runs, so later code is noted as it is made.
(defun note-code (code)
  "Writes the line of a code object that is new or has moved."
  (let ((start (code-start code))
        (generation (sb-kernel:generation-of code)))
    (cond ((eql start (gethash code *addresses*)))
          ((eq code sb-fasl:*assembler-routines*) (write-assembler-routines start))
          (t (write-hint start (sb-kernel:%code-text-size code) (code-name code))))
    (when (and generation (< generation sb-vm:+pseudo-static-generation+))
      (setf (gethash code *addresses*) start))))

(defun note-all (objects)
  ;; A collection may start while this thread writes. A full disk is no reason to stop the program.
  (when (and *hints* (not (sb-thread:holding-mutex-p *lock*)))
    (sb-thread:with-mutex (*lock*)
      (handler-case (progn (mapc #'note-code objects) (finish-output *hints*))
        (error () (setf *hints* nil))))))

(defun note-moves ()
  (note-all (sb-ext:with-locked-hash-table (*addresses*)
              (loop for code being the hash-keys of *addresses* collect code))))

(defvar *unfinished* nil
  "While this thread compiles or loads: a list of a list of the code object that it is filling in, if any.")

(defun note-finished ()
  (when (first *unfinished*)
    (note-all (shiftf (first *unfinished*) '()))))

(defun while-making-code (function &rest arguments)
  (let ((*unfinished* (list '())))
    (multiple-value-prog1 (apply function arguments) (note-finished))))

(defun allocate-and-note (function &rest arguments)
  (note-finished)
  (let ((results (multiple-value-list (apply function arguments))))
    (when *unfinished* (push (first results) (first *unfinished*)))
    (values-list results)))

(handler-case
    (let ((objects '()))
      (setf *hints* (open (hints-path) :direction :output :if-exists :supersede :external-format :utf-8))
      (sb-sys:without-gcing (sb-vm:map-code-objects (lambda (code) (push code objects))))
      (note-all (nreverse objects))
      (sb-int:encapsulate 'sb-c:allocate-code-object 'jitspy-hints #'allocate-and-note)
      (dolist (maker '(sb-c::make-core-component sb-fasl::load-as-fasl))
        (sb-int:encapsulate maker 'jitspy-hints #'while-making-code))
      (push 'note-moves sb-ext:*after-gc-hooks*)
      (push 'note-finished sb-ext:*exit-hooks*)
      (push (lambda () (setf *hints* nil)) sb-ext:*save-hooks*))
  (error (cause) (format *error-output* "jitspy: sbcl.lisp: ~a~%" cause)))
