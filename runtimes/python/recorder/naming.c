/* CPython's plumbing: its eval loop, the ways in which it calls, and what its instructions do on objects. */
#include "runtimes/naming.h"

RUNTIME_NAMING(
    python, .language = "Python", .files = "python python[23]* libpython3*",
    .plumbing =
        "PyEval_* _PyEval_* _TAIL_CALL_* py::* PyRun_* _PyRun_* run_mod run_mod.* run_eval_code_obj* "
        "_PyFrame* _PyThreadState_* _Py*Vectorcall* PyVectorcall_* *_vectorcall* _PyCall* _PyFunction_* "
        "function_code_fastcall* do_call_core* cfunction_call* object_vacall* vectorcall_* "
        "slot_tp_* slot_nb_* slot_sq_* slot_mp_* gen_send_ex* gen_iternext* _PyGen_* PyIter_* "
        "PyGen_* call_function call_function.* type_call _PyCFunction_* _PyMethodDef_* PySequence_Fast "
        "pymalloc_* object_dealloc _Py_* Py_DEC* Py_XDEC* PyObject_* _PyObject_* PyMem_* _PyMem_* PyType_* "
        "_PyType_* "
        "PyNumber_* _PyNumber_* PyLong_* _PyLong_* _PyCompactLong_* PyFloat_* _PyFloat_* "
        "PyTuple_* _PyTuple_* PyList_* _PyList_* PyDict_* _PyDict_* lookdict* "
        "long_add* long_sub* long_mul* long_mod* long_dealloc* l_mod l_divmod listiter_next* rangeiter_next*",
    .advice = "The functions of CPython 3.7 and later show when 'jitspy record' starts it, unless "
              "JITSPY_NAMES leaves out 'python'.");
