/* Decoded PTX, and the tables that say what each opcode does. */
#ifndef EMULATOR_PTX_PROGRAM_H
#define EMULATOR_PTX_PROGRAM_H

#include "tests/emulator/ptx/ptx.h"
#include "tests/emulator/ptx/types.h"

struct warp;
struct instruction;

enum { MAX_OPERANDS = 8 };

/* Shared addresses start above zero, so that a null pointer is out of bounds. */
enum { SHARED_START = 1024 };

enum space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_PARAMETER };

/* Every operand is a slot of 32 lanes in the warp's register file: a register, but also a
 * constant, the address of a variable or a special register. This is what a slot starts with. */
struct slot {
    enum {
        SLOT_VALUE,
        SLOT_VARIABLE,       /* `value` is an offset into the module's variables */
        SLOT_DYNAMIC_SHARED, /* the address after the static shared memory */
        SLOT_SPECIAL,        /* `value` is from special_register_named() */
    } kind;
    uint64_t value;
};

/* Absent operands and guards have slot 0, which holds zeros. */
struct operand {
    uint32_t slot;
    uint8_t count; /* more than 1 for {a, b}, for d|p and for [map, {x, y}] */
    bool negated;
    bool is_address, is_predicate;
    uint32_t *slots; /* all `count` of them */
    int64_t offset;  /* in [base+offset] */
};

/* A comparison is the set of outcomes for which it holds. */
enum outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

enum combination { COMBINE_NONE, COMBINE_AND, COMBINE_OR, COMBINE_XOR };

enum flag {
    FLAG_FTZ = 1 << 0,
    FLAG_SATURATE = 1 << 1,
    FLAG_RELU = 1 << 2,
    FLAG_CLAMP = 1 << 3,
    FLAG_NAN = 1 << 4,
    FLAG_TO = 1 << 5,
    FLAG_TRANSPOSE = 1 << 6,
    FLAG_SHIFT_AMOUNT = 1 << 7,
    FLAG_INTEGRAL = 1 << 8, /* rounds to a whole number */
    FLAG_STRONG = 1 << 9,   /* volatile or atomic, so two of them do not race */
    FLAG_CLUSTER = 1 << 10, /* may reach the shared memory of other blocks */
    FLAG_MULTICAST = 1 << 11,
};

/* Which lanes must have reached an instruction before it runs. */
enum gathering {
    GATHER_NONE,
    GATHER_MEMBERS, /* those in the last operand */
    GATHER_WARP,
};

/* One lane's source operands. */
struct sources {
    uint64_t a, b, c, d;
    struct format format;
    const struct instruction *in;
};

struct reals {
    double a, b, c;
};

typedef void run_function(struct warp *warp, const struct instruction *in);
typedef uint64_t lane_function(const struct sources *x);

/* A row of an opcode table. The first row that fits an instruction is taken. */
struct opcode {
    const char *name;      /* the mnemonic and the modifiers that must be there, in any order */
    unsigned types;        /* the types that may be there */
    const char *modifiers; /* the other modifiers that may be there; a final * is a wildcard */
    run_function *run;
    lane_function *lane;                   /* for run_lanes and its like */
    double (*real)(const struct reals *x); /* for floating-point arithmetic */
    bool (*accepts)(const struct instruction *in);
    enum gathering gathering;
    bool listed; /* a tensor-core or asynchronous-copy form, which the counters list */
};

/* Each ends with a row without a name. */
extern const struct opcode integer_opcodes[], bit_opcodes[], float_opcodes[], conversion_opcodes[],
    predicate_opcodes[], memory_opcodes[], async_copy_opcodes[], matrix_opcodes[], warp_opcodes[],
    control_opcodes[], barrier_opcodes[], mbarrier_opcodes[], tensor_copy_opcodes[],
    warpgroup_opcodes[];

struct instruction {
    run_function *run;
    const struct opcode *opcode;
    uint32_t guard;
    bool guard_negated;
    bool executed;
    uint8_t operand_count;
    uint8_t vector; /* .v2, .v4, .x2, .x4, or else 1 */
    uint8_t comparison;
    uint16_t flags;
    struct format format, source_format; /* the first type, and the second if there is one */
    struct format third_format;          /* that of B in a matrix product */
    enum space space;
    enum rounding rounding;
    enum combination combination;
    uint32_t target; /* of a branch */
    struct operand operands[MAX_OPERANDS];
    struct token text;
    int file, line;
};

struct variable {
    struct token name;
    enum space space;
    size_t bytes, alignment; /* no bytes: dynamic shared memory */
    size_t element_bytes;
    size_t offset; /* of a global variable, in the module's image */
};

struct source_file {
    int number;
    struct token name;
};

struct ptx_kernel {
    struct ptx_signature signature;
    const struct ptx_module *module;
    struct lexer definition;  /* just after the name */
    struct instruction *code; /* NULL until decoded */
    size_t code_length;
    struct slot *slots;
    size_t slot_count;
};

struct ptx_module {
    struct ptx_kernel *kernels;
    struct variable *variables;
    struct source_file *files;
    size_t kernel_count, variable_count, file_count;
    unsigned char *image;
    size_t image_bytes;
};

static inline size_t align_up(size_t value, size_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

/* Reads what follows a state space: alignment, type, name and dimensions. */
struct variable parse_variable(struct lexer *lexer, enum space space);

void parse_kernel(struct ptx_kernel *kernel);

/* Finds the row for `mnemonic` and fills in the modifiers. False if no row fits. */
bool decode_opcode(struct instruction *in, struct token mnemonic);

/* Makes the instruction abort by name if it is ever reached. */
void decode_as_unmodelled(struct instruction *in);

/* -1 if the name is not that of a modelled special register. */
int special_register_named(struct token name);

/* Makes a mov from a clock read it afresh. */
void decode_clock_read(struct instruction *in, const struct ptx_kernel *kernel);

#endif
