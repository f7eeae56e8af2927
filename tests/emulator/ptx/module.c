/* The top level of a PTX file: its variables, and where its kernels are. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/program.h"

#include <stdlib.h>

static bool is_pointer_attribute(struct token word)
{
    return !strncmp(word.text, ".ptr", 4) || token_is(word, ".global") || token_is(word, ".shared");
}

struct variable parse_variable(struct lexer *lexer, enum space space)
{
    struct variable variable = {.space = space};
    while (*lexer->next.text == '.') {
        struct token word = lexer->next;
        struct format format = format_named((struct token){word.text + 1, word.length - 1});
        if (!format.type && !token_is(word, ".align") && !is_pointer_attribute(word))
            lexer_fail(lexer, "this kind of variable is not modelled");
        lexer_take(lexer);
        if (format.type)
            variable.element_bytes = format.bits / 8;
        /* After the type, an alignment is that of what a pointer points to. */
        size_t alignment = token_is_number(lexer->next) ? lexer_integer(lexer) : 0;
        if (!variable.alignment)
            variable.alignment = alignment ? alignment : variable.element_bytes;
    }
    if (!variable.element_bytes || !variable.alignment)
        lexer_fail(lexer, "a variable has no type");
    variable.name = lexer_take(lexer);
    variable.bytes = variable.element_bytes;
    while (lexer_accept(lexer, "[")) {
        variable.bytes *= token_is(lexer->next, "]") ? 0 : lexer_integer(lexer);
        lexer_expect(lexer, "]");
    }
    return variable;
}

static void place_in_image(struct ptx_module *module, struct variable *variable)
{
    variable->offset = align_up(module->image_bytes, variable->alignment);
    size_t bytes = variable->offset + variable->bytes;
    unsigned char *image = node_allocate(bytes, 1);
    if (module->image)
        memcpy(image, module->image, module->image_bytes);
    free(module->image);
    module->image = image;
    module->image_bytes = bytes;
}

static void parse_initialiser(struct lexer *lexer, const struct variable *variable,
                              unsigned char *contents)
{
    bool is_list = lexer_accept(lexer, "{");
    size_t filled = 0;
    do {
        if (filled >= variable->bytes)
            lexer_fail(lexer, "too many initial values");
        uint64_t value = lexer_integer(lexer);
        memcpy(contents + filled, &value, variable->element_bytes);
        filled += variable->element_bytes;
    } while (lexer_accept(lexer, ","));
    if (is_list)
        lexer_expect(lexer, "}");
}

static void add_variable(struct ptx_module *module, struct lexer *lexer, enum space space)
{
    struct variable variable = parse_variable(lexer, space);
    if (space == SPACE_GLOBAL) {
        place_in_image(module, &variable);
        if (lexer_accept(lexer, "="))
            parse_initialiser(lexer, &variable, module->image + variable.offset);
    }
    lexer_expect(lexer, ";");
    module->variables = node_grow(module->variables, module->variable_count, sizeof variable);
    module->variables[module->variable_count++] = variable;
}

static void add_kernel(struct ptx_module *module, struct lexer *lexer)
{
    struct token name = lexer_take(lexer);
    module->kernels = node_grow(module->kernels, module->kernel_count, sizeof *module->kernels);
    module->kernels[module->kernel_count++] = (struct ptx_kernel){
        .signature.name = strndup(name.text, name.length), .module = module, .definition = *lexer};
    lexer_skip_definition(lexer);
}

static void add_file(struct ptx_module *module, struct lexer *lexer)
{
    int number = (int)lexer_integer(lexer);
    struct token quoted = lexer->next;
    module->files = node_grow(module->files, module->file_count, sizeof *module->files);
    module->files[module->file_count++] =
        (struct source_file){number, {quoted.text + 1, quoted.length - 2}};
    lexer_skip_line(lexer);
}

static void parse_directive(struct ptx_module *module, struct lexer *lexer)
{
    struct token word = lexer->next;
    if (token_is(word, ".version") || token_is(word, ".target") || token_is(word, ".address_size"))
        lexer_skip_line(lexer);
    else if (token_is(word, ".func") || token_is(word, ".section") || token_is(word, ".pragma"))
        lexer_skip_definition(lexer);
    else if (token_is(word, ".visible") || token_is(word, ".extern") || token_is(word, ".weak"))
        lexer_take(lexer);
    else if (lexer_accept(lexer, ".entry"))
        add_kernel(module, lexer);
    else if (lexer_accept(lexer, ".global") || lexer_accept(lexer, ".const"))
        add_variable(module, lexer, SPACE_GLOBAL);
    else if (lexer_accept(lexer, ".shared"))
        add_variable(module, lexer, SPACE_SHARED);
    else if (lexer_accept(lexer, ".file"))
        add_file(module, lexer);
    else
        lexer_fail(lexer, "this directive is not modelled");
}

struct ptx_module *ptx_load(const char *text)
{
    struct ptx_module *module = node_allocate(1, sizeof *module);
    for (struct lexer lexer = lexer_start(text); lexer.next.length;)
        parse_directive(module, &lexer);
    return module;
}

const unsigned char *ptx_variables(const struct ptx_module *module, size_t *bytes)
{
    *bytes = module->image_bytes;
    return module->image;
}

struct ptx_kernel *ptx_find_kernel(struct ptx_module *module, const char *name)
{
    for (size_t i = 0; i < module->kernel_count; i++) {
        struct ptx_kernel *kernel = &module->kernels[i];
        if (strcmp(kernel->signature.name, name))
            continue;
        if (!kernel->code)
            parse_kernel(kernel);
        return kernel;
    }
    return NULL;
}

const struct ptx_signature *ptx_signature(const struct ptx_kernel *kernel)
{
    return &kernel->signature;
}
