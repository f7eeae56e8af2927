/* From a mnemonic such as ld.global.nc.v4.u32 to a row of an opcode table and its modifiers. */
#include "tests/emulator/ptx/machine.h"

enum { MAX_PARTS = 16 };

static const struct opcode *const tables[] = {
    integer_opcodes, bit_opcodes,        float_opcodes,       conversion_opcodes, predicate_opcodes,
    memory_opcodes,  async_copy_opcodes, matrix_opcodes,      warp_opcodes,       control_opcodes,
    barrier_opcodes, mbarrier_opcodes,   tensor_copy_opcodes, warpgroup_opcodes,
};

/* Modifiers that an opcode allows and that are not here, such as cache hints, have no effect. */
static const struct modifier {
    const char *name;
    enum space space;
    enum rounding rounding;
    enum combination combination;
    unsigned flags, vector, comparison;
} modifiers[] = {
    {"global", .space = SPACE_GLOBAL},
    {"const", .space = SPACE_GLOBAL},
    {"shared", .space = SPACE_SHARED},
    {"shared::cta", .space = SPACE_SHARED},
    {"shared::cluster", .space = SPACE_SHARED, .flags = FLAG_CLUSTER},
    {"multicast::cluster", .flags = FLAG_MULTICAST},
    {"local", .space = SPACE_LOCAL},
    {"param", .space = SPACE_PARAMETER},
    {"rz", .rounding = ROUND_ZERO},
    {"rm", .rounding = ROUND_DOWN},
    {"rp", .rounding = ROUND_UP},
    {"rni", .rounding = ROUND_NEAREST, .flags = FLAG_INTEGRAL},
    {"rzi", .rounding = ROUND_ZERO, .flags = FLAG_INTEGRAL},
    {"rmi", .rounding = ROUND_DOWN, .flags = FLAG_INTEGRAL},
    {"rpi", .rounding = ROUND_UP, .flags = FLAG_INTEGRAL},
    {"and", .combination = COMBINE_AND},
    {"or", .combination = COMBINE_OR},
    {"xor", .combination = COMBINE_XOR},
    {"ftz", .flags = FLAG_FTZ},
    {"sat", .flags = FLAG_SATURATE},
    {"relu", .flags = FLAG_RELU},
    {"clamp", .flags = FLAG_CLAMP},
    {"NaN", .flags = FLAG_NAN},
    {"to", .flags = FLAG_TO},
    {"trans", .flags = FLAG_TRANSPOSE},
    {"shiftamt", .flags = FLAG_SHIFT_AMOUNT},
    {"volatile", .flags = FLAG_STRONG},
    {"relaxed", .flags = FLAG_STRONG},
    {"acquire", .flags = FLAG_STRONG},
    {"release", .flags = FLAG_STRONG},
    {"v2", .vector = 2},
    {"v4", .vector = 4},
    {"v8", .vector = 8},
    {"x2", .vector = 2},
    {"x4", .vector = 4},
    {"eq", .comparison = EQUAL},
    {"ne", .comparison = LESS | GREATER},
    {"lt", .comparison = LESS},
    {"le", .comparison = LESS | EQUAL},
    {"gt", .comparison = GREATER},
    {"ge", .comparison = GREATER | EQUAL},
    {"lo", .comparison = LESS},
    {"ls", .comparison = LESS | EQUAL},
    {"hi", .comparison = GREATER},
    {"hs", .comparison = GREATER | EQUAL},
    {"equ", .comparison = UNORDERED | EQUAL},
    {"neu", .comparison = UNORDERED | LESS | GREATER},
    {"ltu", .comparison = UNORDERED | LESS},
    {"leu", .comparison = UNORDERED | LESS | EQUAL},
    {"gtu", .comparison = UNORDERED | GREATER},
    {"geu", .comparison = UNORDERED | GREATER | EQUAL},
    {"num", .comparison = LESS | EQUAL | GREATER},
    {"nan", .comparison = UNORDERED},
};

struct parts {
    struct token part[MAX_PARTS];
    int count;
};

static struct parts split(struct token dotted)
{
    struct parts parts = {.count = 0};
    const char *end = dotted.text + dotted.length;
    for (const char *text = dotted.text; text < end && parts.count < MAX_PARTS;) {
        const char *dot = memchr(text, '.', end - text);
        int length = (int)((dot ? dot : end) - text);
        parts.part[parts.count++] = (struct token){text, length};
        text += length + 1;
    }
    return parts;
}

static bool has_part(const struct parts *parts, struct token part)
{
    for (int i = 1; i < parts->count; i++)
        if (token_equals(parts->part[i], part))
            return true;
    return false;
}

static bool is_listed(const char *list, struct token word)
{
    while (list && *list) {
        int length = (int)strcspn(list, " ");
        bool is_prefix = list[length - 1] == '*' && !strncmp(list, word.text, length - 1);
        if (is_prefix || token_equals((struct token){list, length}, word))
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

static bool row_fits(const struct opcode *row, const struct parts *given)
{
    if (!given->count || strncmp(row->name, given->part[0].text, given->part[0].length))
        return false;
    struct parts required = split((struct token){row->name, (int)strlen(row->name)});
    if (!token_equals(required.part[0], given->part[0]))
        return false;
    for (int i = 1; i < required.count; i++)
        if (!has_part(given, required.part[i]))
            return false;
    for (int i = 1; i < given->count; i++) {
        struct token part = given->part[i];
        if (!(format_named(part).type & row->types) && !has_part(&required, part) &&
            !is_listed(row->modifiers, part))
            return false;
    }
    return true;
}

static void apply_modifier(struct instruction *in, struct token name)
{
    for (size_t i = 0; i < sizeof modifiers / sizeof *modifiers; i++) {
        const struct modifier *modifier = &modifiers[i];
        if (!token_is(name, modifier->name))
            continue;
        /* Of two spaces, as in cp.async.shared.global, the first is kept. */
        in->space = in->space ? in->space : modifier->space;
        in->rounding = in->rounding ? in->rounding : modifier->rounding;
        in->combination = in->combination ? in->combination : modifier->combination;
        in->vector = modifier->vector ? modifier->vector : in->vector;
        in->flags |= modifier->flags;
        in->comparison |= modifier->comparison;
    }
}

static void apply_row(struct instruction *in, const struct opcode *row, const struct parts *given)
{
    in->opcode = row;
    in->run = row->run;
    in->vector = 1;
    for (int i = 1, types = 0; i < given->count; i++) {
        struct format format = format_named(given->part[i]);
        if (!format.type)
            apply_modifier(in, given->part[i]);
        else if (++types == 1)
            in->format = in->source_format = format;
        else if (types == 2)
            in->source_format = format;
        else if (types == 3)
            in->third_format = format;
    }
}

bool decode_opcode(struct instruction *in, struct token mnemonic)
{
    struct parts given = split(mnemonic);
    for (size_t table = 0; table < sizeof tables / sizeof(const struct opcode *); table++) {
        for (const struct opcode *row = tables[table]; row->name; row++) {
            if (row_fits(row, &given)) {
                apply_row(in, row, &given);
                return true;
            }
        }
    }
    return false;
}

static void run_unmodelled(struct warp *warp, const struct instruction *in)
{
    warp_abort(warp, in, first_lane(warp->active), "this instruction is not modelled");
}

void decode_as_unmodelled(struct instruction *in)
{
    static const struct opcode unmodelled = {"", .run = run_unmodelled};
    in->opcode = &unmodelled;
    in->run = run_unmodelled;
}
