/* A kernel's parameters, declarations and instructions. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/program.h"
#include "tests/emulator/ptx/symbols.h"

#include <stdlib.h>

struct branch {
    size_t position;
    struct token label;
    const struct scope *scope;
};

struct parser {
    struct lexer lexer;
    struct ptx_kernel *kernel;
    struct scope *outermost, *scope;
    struct branch *branches;
    size_t branch_count;
    int file, line;
};

static uint32_t add_slot(struct ptx_kernel *kernel, struct slot slot)
{
    kernel->slots = node_grow(kernel->slots, kernel->slot_count, sizeof slot);
    kernel->slots[kernel->slot_count] = slot;
    return (uint32_t)kernel->slot_count++;
}

/* Equal constants share a slot, under a name that no program can have. */
static uint32_t constant_slot(struct parser *parser, uint64_t value)
{
    char text[20];
    struct token name = {text, sprintf(text, "=%llx", (unsigned long long)value)};
    struct symbol *symbol = scope_find(parser->outermost, name);
    if (symbol)
        return symbol->value;
    uint32_t slot = add_slot(parser->kernel, (struct slot){SLOT_VALUE, value});
    return scope_define(parser->outermost, name, slot)->value;
}

static size_t reserve(size_t *used, const struct variable *variable)
{
    size_t offset = align_up(*used, variable->alignment);
    *used = offset + variable->bytes;
    return offset;
}

/* Gives the variable its place, and its name a slot that holds the address. */
static struct symbol *define_variable(struct parser *parser, struct scope *scope,
                                      const struct variable *variable)
{
    struct ptx_signature *signature = &parser->kernel->signature;
    struct slot slot = {SLOT_VALUE};
    if (variable->space == SPACE_GLOBAL)
        slot = (struct slot){SLOT_VARIABLE, variable->offset};
    else if (variable->space == SPACE_PARAMETER)
        slot.value = reserve(&signature->parameter_bytes, variable);
    else if (variable->space == SPACE_LOCAL)
        slot.value = reserve(&signature->local_bytes, variable);
    else if (variable->bytes)
        slot.value = SHARED_START + reserve(&signature->shared_bytes, variable);
    else
        slot = (struct slot){SLOT_DYNAMIC_SHARED, variable->alignment};
    return scope_define(scope, variable->name, add_slot(parser->kernel, slot));
}

/* What belongs to the module or to the machine enters a kernel when it is first mentioned. */
static struct symbol *import_name(struct parser *parser, struct token name)
{
    const struct ptx_module *module = parser->kernel->module;
    for (size_t i = 0; i < module->variable_count; i++)
        if (token_equals(module->variables[i].name, name))
            return define_variable(parser, parser->outermost, &module->variables[i]);
    int special = special_register_named(name);
    if (special < 0)
        return NULL;
    uint32_t slot = add_slot(parser->kernel, (struct slot){SLOT_SPECIAL, special});
    return scope_define(parser->outermost, name, slot);
}

/* 0 if the name is unknown. */
static uint32_t named_slot(struct parser *parser, struct token name)
{
    struct symbol *symbol = scope_find(parser->scope, name);
    if (!symbol && !(symbol = import_name(parser, name)))
        return 0;
    if (!symbol->value) {
        struct slot slot = {SLOT_VALUE};
        memset(&slot.value, PTX_POISON, sizeof slot.value);
        symbol->value = add_slot(parser->kernel, slot);
    }
    return symbol->value;
}

/* A floating-point constant takes the type of the instruction, however it is written. */
static uint64_t parse_constant(struct lexer *lexer, enum type type)
{
    bool negative = lexer_accept(lexer, "-");
    struct token token = lexer->next;
    uint64_t bits = lexer_integer(lexer);
    bool is_f32 = !strncasecmp(token.text, "0f", 2), is_f64 = !strncasecmp(token.text, "0d", 2);
    bool is_decimal = memchr(token.text, '.', token.length);
    if (!(type & (TYPE_F32 | TYPE_F64)) || !(is_f32 || is_f64 || is_decimal))
        return negative ? -bits : bits;
    double value =
        is_decimal ? strtod(token.text, NULL) : float_value(is_f32 ? TYPE_F32 : TYPE_F64, bits);
    return float_bits(type, negative ? -value : value, ROUND_NEAREST);
}

static bool parse_element(struct parser *parser, struct operand *operand, enum type type)
{
    struct lexer *lexer = &parser->lexer;
    const struct symbol *symbol = scope_find(parser->scope, lexer->next);
    operand->is_predicate = symbol && symbol->is_predicate;
    uint32_t slot = token_is_number(lexer->next) || token_is(lexer->next, "-")
                        ? constant_slot(parser, parse_constant(lexer, type))
                        : named_slot(parser, lexer_take(lexer));
    operand->slots = node_grow(operand->slots, operand->count, sizeof slot);
    operand->slots[operand->count++] = slot;
    operand->slot = operand->slots[0];
    return slot != 0;
}

static bool parse_vector(struct parser *parser, struct operand *operand, enum type type)
{
    struct lexer *lexer = &parser->lexer;
    if (!lexer_accept(lexer, "{"))
        return false;
    do {
        if (!parse_element(parser, operand, type))
            return false;
    } while (lexer_accept(lexer, ","));
    return lexer_accept(lexer, "}");
}

static bool parse_operand(struct parser *parser, struct operand *operand, enum type type)
{
    struct lexer *lexer = &parser->lexer;
    if (token_is(lexer->next, "{"))
        return parse_vector(parser, operand, type);
    operand->is_address = lexer_accept(lexer, "[");
    operand->negated = lexer_accept(lexer, "!");
    if (!parse_element(parser, operand, type))
        return false;
    if (!operand->is_address)
        return !lexer_accept(lexer, "|") || parse_element(parser, operand, type);
    if (lexer_accept(lexer, "+"))
        operand->offset = (int64_t)lexer_integer(lexer);
    if (lexer_accept(lexer, ",") && !parse_vector(parser, operand, type))
        return false;
    return lexer_accept(lexer, "]");
}

static bool parse_operands(struct parser *parser, struct instruction *in)
{
    if (token_is(parser->lexer.next, ";"))
        return true;
    do {
        if (in->operand_count == MAX_OPERANDS ||
            !parse_operand(parser, &in->operands[in->operand_count++], in->source_format.type))
            return false;
    } while (lexer_accept(&parser->lexer, ","));
    return token_is(parser->lexer.next, ";");
}

static void add_branch(struct parser *parser)
{
    parser->branches = node_grow(parser->branches, parser->branch_count, sizeof(struct branch));
    parser->branches[parser->branch_count++] =
        (struct branch){parser->kernel->code_length, lexer_take(&parser->lexer), parser->scope};
}

static void add_instruction(struct ptx_kernel *kernel, const struct instruction *in)
{
    kernel->code = node_grow(kernel->code, kernel->code_length, sizeof *in);
    kernel->code[kernel->code_length++] = *in;
}

static void parse_instruction(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct instruction in = {.file = parser->file, .line = parser->line};
    if (lexer_accept(lexer, "@")) {
        in.guard_negated = lexer_accept(lexer, "!");
        if (!(in.guard = named_slot(parser, lexer_take(lexer))))
            lexer_fail(lexer, "the guard is unknown");
    }
    struct token mnemonic = lexer_take(lexer);
    in.text = (struct token){mnemonic.text, (int)strcspn(mnemonic.text, ";")};

    bool modelled = decode_opcode(&in, mnemonic);
    if (modelled && !strcmp(in.opcode->name, "bra"))
        add_branch(parser);
    else if (!modelled || !parse_operands(parser, &in) ||
             (in.opcode->accepts && !in.opcode->accepts(&in)))
        decode_as_unmodelled(&in);
    else
        decode_clock_read(&in, parser->kernel);
    *lexer = lexer_start(in.text.text + in.text.length);
    lexer_expect(lexer, ";");
    add_instruction(parser->kernel, &in);
}

/* A list of names, or of families such as %r<9>. */
static void parse_registers(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    bool is_predicate = false;
    while (*lexer->next.text == '.') {
        struct token word = lexer_take(lexer);
        is_predicate |= memmem(word.text, word.length, ".pred", 5) != NULL;
    }
    do {
        struct token name = lexer_take(lexer);
        if (!lexer_accept(lexer, "<")) {
            scope_define(parser->scope, name, 0)->is_predicate = is_predicate;
            continue;
        }
        for (int number = 0, count = (int)lexer_integer(lexer); number < count; number++) {
            char text[128];
            snprintf(text, sizeof text, "%.*s%d", name.length, name.text, number);
            struct token member = {text, (int)strlen(text)};
            scope_define(parser->scope, member, 0)->is_predicate = is_predicate;
        }
        lexer_expect(lexer, ">");
    } while (lexer_accept(lexer, ","));
    lexer_expect(lexer, ";");
}

/* The line of the outermost call tells more than a line in the wrapper of an intrinsic, unless it
 * is 0. */
static void parse_location(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    int file = (int)lexer_integer(lexer), line = (int)lexer_integer(lexer);
    const char *rest = lexer->next.text;
    if (!parser->line || !memmem(rest, strcspn(rest, "\n"), "inlined_at", 10)) {
        parser->file = file;
        parser->line = line;
    }
    lexer_skip_line(lexer);
}

static void parse_declaration(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct token word = lexer->next;
    if (lexer_accept(lexer, ".loc")) {
        parse_location(parser);
    } else if (!strncmp(word.text, ".reg", 4)) {
        parse_registers(parser);
    } else if (lexer_accept(lexer, ".shared") || lexer_accept(lexer, ".local")) {
        enum space space = token_is(word, ".local") ? SPACE_LOCAL : SPACE_SHARED;
        struct variable variable = parse_variable(lexer, space);
        define_variable(parser, parser->scope, &variable);
        lexer_expect(lexer, ";");
    } else if (token_is(word, ".pragma") || token_is(word, ".param")) {
        /* A .param here belongs to a call, which aborts if it is reached. */
        lexer_skip_past(lexer, ";");
    } else {
        lexer_fail(lexer, "this directive is not modelled");
    }
}

static bool parse_label(struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    struct token name = lexer_take(&ahead);
    if (!lexer_accept(&ahead, ":"))
        return false;
    scope_define(parser->scope, name, (uint32_t)parser->kernel->code_length);
    parser->lexer = ahead;
    return true;
}

static void parse_body(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    do {
        if (lexer_accept(lexer, "{"))
            parser->scope = scope_open(parser->scope);
        else if (lexer_accept(lexer, "}"))
            parser->scope = parser->scope->outer;
        else if (*lexer->next.text == '.')
            parse_declaration(parser);
        else if (!lexer_accept(lexer, ";") && !parse_label(parser))
            parse_instruction(parser);
    } while (parser->scope && parser->scope != parser->outermost);

    struct instruction last = {.text = {"exit", 4}};
    decode_opcode(&last, last.text);
    add_instruction(parser->kernel, &last);
}

static void parse_parameters(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct ptx_signature *signature = &parser->kernel->signature;
    lexer_expect(lexer, "(");
    while (lexer_accept(lexer, ".param")) {
        struct variable variable = parse_variable(lexer, SPACE_PARAMETER);
        define_variable(parser, parser->outermost, &variable);
        signature->parameters = node_grow(signature->parameters, signature->parameter_count,
                                          sizeof(struct ptx_parameter));
        signature->parameters[signature->parameter_count++] =
            (struct ptx_parameter){signature->parameter_bytes - variable.bytes, variable.bytes};
        lexer_accept(lexer, ",");
    }
    lexer_expect(lexer, ")");
}

/* What ptxas gives each thread of a kernel that uses setmaxnreg: all that the bounds allow. */
static unsigned most_registers(unsigned threads_per_sm)
{
    unsigned registers = threads_per_sm ? 65536 / threads_per_sm / 8 * 8 : 256;
    return registers < 256 ? registers : 256;
}

static void parse_launch_bounds(struct lexer *lexer, struct ptx_signature *signature)
{
    unsigned blocks_per_sm = 1;
    while (!token_is(lexer->next, "{")) {
        struct lexer at = *lexer;
        struct token word = lexer_take(lexer);
        unsigned sizes[3] = {1, 1, 1};
        for (int axis = 0; axis < 3 && token_is_number(lexer->next); axis++) {
            sizes[axis] = (unsigned)lexer_integer(lexer);
            lexer_accept(lexer, ",");
        }
        if (token_is(word, ".maxntid"))
            signature->max_threads = sizes[0] * sizes[1] * sizes[2];
        else if (token_is(word, ".reqntid"))
            memcpy(signature->required_block, sizes, sizeof sizes);
        else if (token_is(word, ".reqnctapercluster"))
            memcpy(signature->required_cluster, sizes, sizeof sizes);
        else if (token_is(word, ".minnctapersm"))
            blocks_per_sm = sizes[0];
        else if (token_is(word, ".maxnreg"))
            signature->most_registers = sizes[0];
        else if (!token_is(word, ".explicitcluster"))
            lexer_fail(&at, "this directive is not modelled");
    }
    if (!signature->most_registers)
        signature->most_registers = most_registers(signature->max_threads * blocks_per_sm);
}

static void resolve_branches(struct parser *parser)
{
    for (size_t i = 0; i < parser->branch_count; i++) {
        const struct branch *branch = &parser->branches[i];
        const struct symbol *label = scope_find(branch->scope, branch->label);
        if (!label)
            lexer_fail(&(struct lexer){branch->label}, "the label is unknown");
        parser->kernel->code[branch->position].target = label->value;
    }
}

static void align_dynamic_shared(struct ptx_kernel *kernel)
{
    size_t *static_bytes = &kernel->signature.shared_bytes;
    for (size_t i = 0; i < kernel->slot_count; i++)
        if (kernel->slots[i].kind == SLOT_DYNAMIC_SHARED)
            *static_bytes = align_up(*static_bytes, kernel->slots[i].value);
}

void parse_kernel(struct ptx_kernel *kernel)
{
    struct parser parser = {.lexer = kernel->definition, .kernel = kernel};
    parser.outermost = parser.scope = scope_open(NULL);
    add_slot(kernel, (struct slot){SLOT_VALUE, 0});
    scope_define(parser.outermost, (struct token){"_", 1}, 0);

    parse_parameters(&parser);
    parse_launch_bounds(&parser.lexer, &kernel->signature);
    parse_body(&parser);
    resolve_branches(&parser);
    align_dynamic_shared(kernel);

    free(parser.branches);
    scope_free(parser.outermost);
}
