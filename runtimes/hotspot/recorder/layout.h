/* HotSpot's structures, as libjvm describes them for debuggers in gHotSpotVMStructs and gHotSpotVMTypes. */
#pragma once

#include "os/target.h"

/* Our name, the classes that have had it, HotSpot's names for it, and whether every release has it. */
#define JVM_FIELDS(X)                                                                                        \
    X(one_heap, "CodeCache", "_heap", false)                                                                 \
    X(heaps, "CodeCache", "_heaps", false)                                                                   \
    X(array_length, "GrowableArrayBase GenericGrowableArray", "_len", true)                                  \
    X(array_data, "GrowableArray<int>", "_data", true)                                                       \
    X(heap_memory, "CodeHeap", "_memory", true)                                                              \
    X(heap_segment_map, "CodeHeap", "_segmap", true)                                                         \
    X(heap_segment_bits, "CodeHeap", "_log2_segment_size", true)                                             \
    X(space_low, "VirtualSpace", "_low_boundary", true)                                                      \
    X(space_high, "VirtualSpace", "_high_boundary", true)                                                    \
    X(block_used, "HeapBlock::Header", "_used", true)                                                        \
    X(blob_name, "CodeBlob", "_name", true)                                                                  \
    X(blob_size, "CodeBlob", "_size", true)                                                                  \
    X(blob_frame_size, "CodeBlob", "_frame_size", true)                                                      \
    X(blob_code_begin, "CodeBlob", "_code_begin", false)                                                     \
    X(blob_code_offset, "CodeBlob", "_code_offset", false)                                                   \
    X(blob_data_offset, "CodeBlob", "_data_offset", true)                                                    \
    X(blob_relocation_size, "CodeBlob", "_relocation_size", false)                                           \
    X(blob_mutable_data, "CodeBlob", "_mutable_data", false)                                                 \
    X(nmethod_method, "nmethod CompiledMethod", "_method", true)                                             \
    X(nmethod_id, "nmethod", "_compile_id", true)                                                            \
    X(nmethod_level, "nmethod", "_comp_level", true)                                                         \
    X(nmethod_entry, "nmethod", "_verified_entry_point", false)                                              \
    X(nmethod_entry_offset, "nmethod", "_verified_entry_offset", false)                                      \
    X(nmethod_stub_offset, "nmethod", "_stub_offset", true)                                                  \
    X(nmethod_original_pc, "nmethod", "_orig_pc_offset", true)                                               \
    X(nmethod_metadata_offset, "nmethod", "_metadata_offset", false)                                         \
    X(nmethod_pcs_offset, "nmethod", "_scopes_pcs_offset", true)                                             \
    X(nmethod_scopes_offset, "nmethod", "_scopes_data_offset", false)                                        \
    X(nmethod_scopes_begin, "CompiledMethod", "_scopes_data_begin", false)                                   \
    X(nmethod_dependencies_offset, "nmethod", "_dependencies_offset", false)                                 \
    X(nmethod_immutable_data, "nmethod", "_immutable_data", false)                                           \
    X(pc_offset, "PcDesc", "_pc_offset", true)                                                               \
    X(pc_scope, "PcDesc", "_scope_decode_offset", true)                                                      \
    X(method_const, "Method", "_constMethod", true)                                                          \
    X(const_pool, "ConstMethod", "_constants", true)                                                         \
    X(const_words, "ConstMethod", "_constMethod_size", true)                                                 \
    X(const_flags, "ConstMethod", "_flags _flags._flags", true)                                              \
    X(const_code_size, "ConstMethod", "_code_size", true)                                                    \
    X(const_name, "ConstMethod", "_name_index", true)                                                        \
    X(pool_holder, "ConstantPool", "_pool_holder", true)                                                     \
    X(pool_source_file, "ConstantPool", "_source_file_name_index", false)                                    \
    X(class_source_file, "InstanceKlass", "_source_file_name_index", false)                                  \
    X(class_name, "Klass", "_name", true)                                                                    \
    X(class_loader, "Klass InstanceKlass", "_class_loader_data", false)                                      \
    X(loaders, "ClassLoaderDataGraph", "_head", false)                                                       \
    X(loader_next, "ClassLoaderData", "_next", false)                                                        \
    X(loader_is_hidden, "ClassLoaderData", "_has_class_mirror_holder _is_unsafe_anonymous _is_anonymous",    \
      false)                                                                                                 \
    X(counters, "PerfMemory", "_prologue", false)                                                            \
    X(counters_offset, "PerfDataPrologue", "entry_offset", false)                                            \
    X(counters_count, "PerfDataPrologue", "num_entries", false)                                              \
    X(counter_size, "PerfDataEntry", "entry_length", false)                                                  \
    X(counter_name, "PerfDataEntry", "name_offset", false)                                                   \
    X(counter_value, "PerfDataEntry", "data_offset", false)                                                  \
    X(symbol_length, "Symbol", "_length", true)                                                              \
    X(symbol_body, "Symbol", "_body", true)                                                                  \
    X(interpreter, "AbstractInterpreter", "_code", true)                                                     \
    X(queue_buffer, "StubQueue", "_stub_buffer", true)                                                       \
    X(queue_end, "StubQueue", "_queue_end", true)                                                            \
    X(codelet_size, "InterpreterCodelet", "_size", true)                                                     \
    X(codelet_description, "InterpreterCodelet", "_description", true)                                       \
    X(thread_count, "Threads", "_number_of_threads", true)                                                   \
    X(call_stub_return, "StubRoutines", "_call_stub_return_address", true)

struct jvm_field {
    uint64_t place; /* the offset of a member, or the address of a static one */
    uint8_t size;   /* 8 at most, and 0 if this JVM lacks the field */
};

struct jvm_layout {
    struct target *target;
#define DECLARE_FIELD(name, classes, names, is_needed) struct jvm_field name;
    JVM_FIELDS(DECLARE_FIELD)
#undef DECLARE_FIELD
    uint32_t heap_block_size, nmethod_size, pc_size, const_method_size, pool_size;
};

/* Gives the address of what libjvm exports as `name`, or 0. */
struct jvm_exports {
    uint64_t (*find)(void *context, const char *name);
    void *context;
};

/* Returns NULL, or the name of something that we need and this JVM does not describe. */
const char *jvm_layout_read(struct jvm_layout *layout, struct target *target, struct jvm_exports exports);

/* A field of the object at `object` in the process, or a static one for 0. Gives 0 if it cannot be read. */
uint64_t jvm_read(const struct jvm_layout *layout, uint64_t object, struct jvm_field field);

/* The same from a copy of the object. */
uint64_t jvm_field_in(struct code object, struct jvm_field field);

/* Copies a C string, cut to `size`. It is empty if it cannot be read. */
void jvm_read_text(struct target *target, uint64_t address, char *out, size_t size);
