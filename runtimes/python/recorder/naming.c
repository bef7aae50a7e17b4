/* CPython's plumbing, and the names of the trampolines that PYTHONPERFSUPPORT=1 makes. */
#include "runtimes/naming.h"

RUNTIME_NAMING(python, .language = "Python", .files = "python python[23]* libpython3*",
               .plumbing =
                   "_PyEval_* PyEval_Eval* _TAIL_CALL_* py::* _Py*Vectorcall* Py*Vectorcall* *_vectorcall* "
                   "*PyObject_*Call* _Py_*Call* _PyCall* _PyFunction_* function_code_fastcall call_function "
                   "do_call_core cfunction_* method_call type_call object_vacall vectorcall_* slot_* "
                   "wrap_* wrapper*_call gen_send* gen_iternext PyIter_Send _PyGen_Send PyRun_* _PyRun_* "
                   "pyrun_* run_mod run_eval_code_obj _PyFrame_* _PyThreadState_P*Frame",
               .advice = "The functions of CPython 3.9 and later show when 'jitspy record' starts it, unless "
                         "JITSPY_NAMES leaves out 'python'.");
