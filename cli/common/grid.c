#include "cli/common/grid.h"

#include <ctype.h>
#include <math.h>

#include "base/frame_kind.h"
#include "base/text.h"
#include "report/numbers.h"
#include "report/time_format.h"

#define GUTTER 2
/* Names stay readable down to these widths, so spare columns go before they get narrower. */
#define READABLE_LAST_WIDTH 28
#define READABLE_WIDTH 16
#define READABLE_SPARE_WIDTH 12
#define SHORT_TEXT_WIDTH 10
#define MIN_TEXT_WIDTH 4
/* The last column is what a row is about, so the others give way first. */
#define LAST_COLUMN_WEIGHT 3
#define MIN_BAR_WIDTH 10
#define MAX_BAR_WIDTH 60
#define UNLIMITED_BAR_WIDTH 40

typedef struct Cell {
    size_t guide, text; /* strings, by their offsets in the printer's `texts` */
    uint32_t guide_width, width;
    const char *style;
    json_t *bar;
} Cell;

typedef struct Printer {
    const Grid *grid;
    const Terminal *terminal;
    size_t widths[GRID_MAX_COLUMNS]; /* 0: left out */
    bool has_value[GRID_MAX_COLUMNS], is_dropped[GRID_MAX_COLUMNS];
    size_t last;
    bool one_day;      /* all times have the date that the heading gave */
    ARRAY(Cell) cells; /* row by row, after the titles */
    Buffer texts, line;
} Printer;

static void printer_clear(Printer *printer) {
    ARRAY_FOREACH(cell, &printer->cells)
        json_decref(cell->bar);
    array_clear(&printer->cells);
    buffer_clear(&printer->texts);
    buffer_clear(&printer->line);
}

static json_t *array_row(const void *array, size_t index) {
    return json_incref(json_array_get(array, index));
}

GridRows grid_rows_of(const json_t *array) {
    return (GridRows){json_array_size(array), array_row, array};
}

void grid_add(Grid *grid, const Column *columns) {
    for (; columns->key && grid->column_count < GRID_MAX_COLUMNS; columns++) {
        KeyText *key = &grid->keys[grid->column_count];
        (void)snprintf(key->text, sizeof(key->text), "%s", columns->key);
        grid->columns[grid->column_count++] = *columns;
    }
}

void grid_add_grouping(Grid *grid, const Grouping *grouping) {
    for (size_t i = 0; i < grouping->key_count; i++)
        grid_add(grid,
                 (Column[]){{grouping_row_key(grouping->keys[i]).text, NULL, COLUMN_TEXT}, {0}});
    static const Column code_columns[][4] = {
        [CODE_KEY_MODULE] = {{"module", NULL, COLUMN_TEXT}},
        [CODE_KEY_FUNCTION] = {{"module", NULL, COLUMN_TEXT, .optional = true, .spare = 3},
                               {"function", NULL, COLUMN_CODE}},
        [CODE_KEY_LINE] = {{"file", NULL, COLUMN_TEXT},
                           {"line", NULL, COLUMN_ID},
                           {"function", NULL, COLUMN_CODE}},
    };
    grid_add(grid, code_columns[grouping->code]);
}

const char *grid_bar_glyph(const Terminal *terminal, size_t index) {
    static const char *const blocks[GRID_BAR_PARTS] = {"█", "▓", "▒", "░", "▞", "·"};
    static const char *const letters[GRID_BAR_PARTS] = {"#", "=", "+", "o", "~", "."};
    return (terminal->unicode ? blocks : letters)[index % GRID_BAR_PARTS];
}

static bool is_change(ColumnType type) {
    return type == COLUMN_COUNT_CHANGE || type == COLUMN_CHANGE || type == COLUMN_GROWTH;
}

static void format_number(const Printer *printer, ColumnType type, const json_t *value,
                          Buffer *cell) {
    json_int_t number = json_integer_value(value);
    uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;
    const char *sign = number < 0 ? "-" : is_change(type) && number > 0 ? "+" : "";
    const char *unit = type == COLUMN_SPAN                                   ? "nanoseconds"
                       : type == COLUMN_SIZE                                 ? "bytes"
                       : type == COLUMN_COUNT || type == COLUMN_COUNT_CHANGE ? "count"
                                                                             : printer->grid->unit;
    if (type == COLUMN_SHARE) {
        uint64_t permille = (uint64_t)lround(1000 * json_number_value(value));
        buffer_decimal(cell, permille / 10);
        buffer_append(cell, (char[]){'.', (char)('0' + permille % 10), '%'}, 3);
    } else if (type == COLUMN_GROWTH) {
        double percent = 100 * json_number_value(value);
        buffer_u8(cell, percent < 0 ? '-' : '+');
        buffer_decimal(cell, (uint64_t)fmin(rint(fabs(percent)), 0x1p63));
        buffer_u8(cell, '%');
    } else {
        buffer_append_text(cell, sign);
        if (type == COLUMN_ID || type > COLUMN_TIME || size == 0)
            buffer_decimal(cell, size);
        else
            buffer_append_text(cell, format_amount(unit, size).text);
    }
}

static void format_value(Printer *printer, ColumnType type, const json_t *value) {
    Buffer *cell = &printer->texts;
    if (json_is_null(value))
        buffer_append_text(cell, type == COLUMN_GROWTH ? "new" : "-");
    else if (value && type == COLUMN_TIME)
        buffer_append_text(cell, time_format_as(json_time_value(value),
                                                printer->one_day ? "%T" : "%F %T", printer->one_day)
                                     .text);
    else if (json_is_string(value))
        text_append_printable(cell, json_string_value(value));
    else if (json_is_number(value))
        format_number(printer, type, value, cell);
}

static void format_title(Printer *printer, size_t index) {
    const Column *column = &printer->grid->columns[index];
    Buffer *cell = &printer->texts;
    size_t start = cell->bytes.count;
    text_append_printable(cell, column->title ?: printer->grid->keys[index].text);
    for (size_t i = start; !column->title && i < cell->bytes.count; i++)
        cell->bytes.items[i] = toupper(cell->bytes.items[i]);
}

static const char *cell_style(const Column *column, const json_t *row, const char *text) {
    if (!row)
        return STYLE_BOLD;
    if (streq(text, "-") || streq(text, "0"))
        return STYLE_DIM;
    if (is_change(column->type))
        return text[0] == '-' ? STYLE_BLUE : STYLE_RED;
    if (column->type != COLUMN_CODE)
        return NULL;
    int kind = frame_kind_from_name(json_string_value(json_object_get(row, "kind")) ?: "");
    return kind < 0 ? STYLE_BOLD : frame_kinds[kind].style;
}

static const char *text_at(const Printer *printer, size_t offset) {
    return (const char *)printer->texts.bytes.items + offset;
}

/* Without a row, it adds the column's title. */
static int add_cell(Printer *printer, size_t index, const json_t *row) {
    const Column *column = &printer->grid->columns[index];
    json_t *value = json_object_get(row, printer->grid->keys[index].text);
    Buffer *texts = &printer->texts;
    Cell cell = {.guide = texts->bytes.count};
    if (column->type == COLUMN_CODE)
        buffer_append_text(texts, json_string_value(json_object_get(row, "guide")) ?: "");
    buffer_u8(texts, 0);
    cell.text = texts->bytes.count;
    if (row)
        format_value(printer, column->type, value);
    else
        format_title(printer, index);
    buffer_u8(texts, 0);
    if (texts->failed)
        return -ENOMEM;

    cell.guide_width = terminal_text_width(text_at(printer, cell.guide));
    cell.width = terminal_text_width(text_at(printer, cell.text));
    cell.style =
        printer->terminal->colour ? cell_style(column, row, text_at(printer, cell.text)) : NULL;
    cell.bar = column->type == COLUMN_BAR ? json_incref(value) : NULL;
    printer->cells.items[printer->cells.count++] = cell;
    printer->widths[index] = MAX(printer->widths[index], cell.guide_width + cell.width);
    printer->has_value[index] |= value && !json_is_null(value);
    return 0;
}

static bool times_share_a_day(const Grid *grid, GridRows rows) {
    nsec_t first = grid->window.since, last = grid->window.until - 1;
    for (size_t i = 0; i < grid->column_count; i++)
        for (size_t n = 0; grid->columns[i].type == COLUMN_TIME && n < rows.count; n++) {
            json_auto_t *row = rows.make(rows.context, n);
            nsec_t time = json_time_value(json_object_get(row, grid->keys[i].text));
            first = time ? MIN(first, time) : first;
            last = MAX(last, time);
        }
    return time_same_day(first, last);
}

/* Formats the titles and every cell, and finds the width that each column needs. */
static int measure(Printer *printer, GridRows rows) {
    const Grid *grid = printer->grid;
    int r = ARRAY_RESERVE(&printer->cells, (rows.count + 1) * grid->column_count);
    for (size_t n = 0; r == 0 && n <= rows.count; n++) {
        json_auto_t *row = n > 0 ? rows.make(rows.context, n - 1) : NULL;
        r = n > 0 && !row ? -ENOMEM : 0;
        for (size_t i = 0; r == 0 && i < grid->column_count; i++)
            r = add_cell(printer, i, row);
    }
    for (size_t i = 0; i < grid->column_count; i++) {
        size_t least = grid->columns[i].type == COLUMN_BAR ? MIN_BAR_WIDTH : 1;
        bool wanted = printer->has_value[i] || !grid->columns[i].optional;
        printer->widths[i] = wanted ? MAX(printer->widths[i], least) : 0;
        printer->last = wanted ? i : printer->last;
    }
    return r;
}

/* How far text is shortened. Each is tried only if the one before left the table too wide. */
typedef enum Squeeze {
    SQUEEZE_NONE,
    SQUEEZE_READABLE,
    SQUEEZE_SHORT,
    SQUEEZE_UTMOST,
} Squeeze;

static size_t least_width(const Printer *printer, size_t index, Squeeze squeeze) {
    const Column *column = &printer->grid->columns[index];
    bool gives_way = column->type == COLUMN_TEXT || column->type == COLUMN_CODE ||
                     (column->type == COLUMN_LABEL && squeeze == SQUEEZE_UTMOST);
    size_t least = !gives_way || squeeze == SQUEEZE_NONE ? SIZE_MAX
                   : squeeze == SQUEEZE_UTMOST           ? MIN_TEXT_WIDTH
                   : squeeze == SQUEEZE_SHORT            ? SHORT_TEXT_WIDTH
                   : column->spare                       ? READABLE_SPARE_WIDTH
                   : index == printer->last              ? READABLE_LAST_WIDTH
                                                         : READABLE_WIDTH;
    return MIN(printer->widths[index], least);
}

static size_t table_width(const Printer *printer, Squeeze squeeze) {
    size_t width = 0;
    for (size_t i = 0; i <= printer->last; i++)
        if (printer->widths[i] > 0)
            width += least_width(printer, i, squeeze) + (i < printer->last ? GUTTER : 0);
    return width;
}

/* These two return whether they could. */
static bool drop_column(Printer *printer) {
    size_t chosen = 0;
    unsigned most = 0;
    for (size_t i = 0; i <= printer->last; i++)
        if (printer->widths[i] > 0 && printer->grid->columns[i].spare >= most) {
            chosen = i;
            most = printer->grid->columns[i].spare;
        }
    if (most == 0)
        return false;
    printer->widths[chosen] = 0;
    printer->is_dropped[chosen] = true;
    while (printer->last > 0 && printer->widths[printer->last] == 0)
        printer->last--;
    return true;
}

static bool narrow_roomiest_column(Printer *printer, Squeeze squeeze) {
    size_t *roomiest = NULL, most = 0;
    for (size_t i = 0; i <= printer->last; i++) {
        size_t room = printer->widths[i] * (i == printer->last ? 1 : LAST_COLUMN_WEIGHT);
        if (printer->widths[i] > least_width(printer, i, squeeze) && room > most) {
            roomiest = &printer->widths[i];
            most = room;
        }
    }
    if (roomiest)
        --*roomiest;
    return roomiest != NULL;
}

static void narrow_to(Printer *printer, size_t limit) {
    while (table_width(printer, SQUEEZE_READABLE) > limit && drop_column(printer))
        continue;
    for (Squeeze squeeze = SQUEEZE_READABLE; squeeze <= SQUEEZE_UTMOST; squeeze++)
        while (table_width(printer, SQUEEZE_NONE) > limit &&
               narrow_roomiest_column(printer, squeeze))
            continue;
}

static void fit(Printer *printer) {
    size_t limit = printer->terminal->width;
    if (limit && !printer->terminal->full_names)
        narrow_to(printer, limit);
    size_t used = table_width(printer, SQUEEZE_NONE);
    for (size_t i = 0; i <= printer->last; i++)
        if (printer->grid->columns[i].type == COLUMN_BAR && printer->widths[i])
            printer->widths[i] =
                limit ? MIN(printer->widths[i] + limit - MIN(used, limit), MAX_BAR_WIDTH)
                      : UNLIMITED_BAR_WIDTH;
}

/* Names differ at both ends, so the middle goes, unless it is enough to leave out the suffix that
 * --unit implies. `rest` is the width of the whole text. Returns the width taken. */
static size_t append_shortened(Printer *printer, const char *text, size_t rest, size_t width) {
    if (rest <= width) {
        buffer_append_text(&printer->line, text);
        return rest;
    }
    size_t implied = endswith(text, ".service") ? strlen(".service") : 0;
    if (rest - implied <= width) {
        buffer_append(&printer->line, text, strlen(text) - implied);
        return rest - implied;
    }
    const char *next = text;
    size_t head = 0;
    while (head + 1 < width / 3)
        head += terminal_take_character(&next);
    buffer_append(&printer->line, text, next - text);
    buffer_append_text(&printer->line, printer->terminal->unicode ? "…" : "~");
    for (rest -= head; *next && head + 1 + rest > width;)
        rest -= terminal_take_character(&next);
    buffer_append_text(&printer->line, next);
    return head + 1 + rest;
}

static void append_style(Printer *printer, const char *style) {
    if (style && printer->terminal->colour)
        buffer_append_text(&printer->line, style);
}

static size_t append_styled(Printer *printer, const char *style, const char *text, size_t own_width,
                            size_t width) {
    style = *text ? style : NULL;
    append_style(printer, style);
    size_t taken = append_shortened(printer, text, own_width, width);
    append_style(printer, style ? STYLE_PLAIN : NULL);
    return taken;
}

static size_t append_bar(Printer *printer, const json_t *parts, size_t width) {
    static const char *const styles[GRID_BAR_PARTS] = {STYLE_CYAN,    STYLE_YELLOW, STYLE_GREEN,
                                                       STYLE_MAGENTA, STYLE_BLUE,   STYLE_DIM};
    size_t drawn = 0;
    double sum = 0;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        sum += json_number_value(json_array_get(parts, i));
        /* Anything at all is worth one character. */
        size_t end = MIN((size_t)MAX(lround(sum * (double)width), sum > 0), width);
        append_style(printer, styles[i % GRID_BAR_PARTS]);
        for (; drawn < end; drawn++)
            buffer_append_text(&printer->line, grid_bar_glyph(printer->terminal, i));
        append_style(printer, STYLE_PLAIN);
    }
    return drawn;
}

static void append_spaces(Buffer *line, size_t count) {
    uint8_t *room = buffer_extend(line, count);
    if (room)
        memset(room, ' ', count);
}

static void append_cell(Printer *printer, size_t index, const Cell *cell) {
    ColumnType type = printer->grid->columns[index].type;
    size_t width = printer->widths[index], taken = 0;
    if (type < COLUMN_TIME) {
        taken = width - cell->width;
        append_spaces(&printer->line, taken);
    } else if (type == COLUMN_BAR) {
        taken = append_bar(printer, cell->bar, width);
    } else if (cell->guide_width > 0) {
        size_t for_name = MIN(cell->width, MIN(READABLE_WIDTH, width / 2));
        taken = append_styled(printer, STYLE_DIM, text_at(printer, cell->guide), cell->guide_width,
                              width - for_name);
    }
    size_t room = width - MIN(taken, width);
    taken += append_styled(printer, cell->style, text_at(printer, cell->text), cell->width, room);
    if (index < printer->last)
        append_spaces(&printer->line, width - MIN(taken, width) + GUTTER);
}

static int print_row(Printer *printer, const Cell *cells) {
    Buffer *line = &printer->line;
    for (size_t i = 0; i < printer->grid->column_count; i++)
        if (printer->widths[i] > 0)
            append_cell(printer, i, &cells[i]);
    while (line->bytes.count > 0 && line->bytes.items[line->bytes.count - 1] == ' ')
        line->bytes.count--;
    buffer_u8(line, '\n');
    return buffer_write(line, terminal_stream(printer->terminal));
}

static void print_dropped(const Printer *printer) {
    CLEANUP(buffer_clear) Buffer text = {0};
    for (size_t i = 0; i < printer->grid->column_count; i++)
        if (printer->is_dropped[i])
            buffer_printf(&text, "%s%s", text.bytes.count ? ", " : "--full also shows: ",
                          text_at(printer, printer->cells.items[i].text));
    /* What goes to standard error is a digest, whose verb has no --full. */
    if (text.bytes.count > 0 && !printer->terminal->is_stderr)
        terminal_print_line(printer->terminal, STYLE_DIM, buffer_text(&text));
}

int grid_print(const Grid *grid, GridRows rows, const Terminal *terminal) {
    if (rows.count == 0)
        return 0;
    CLEANUP(printer_clear)
    Printer printer = {grid, terminal, .one_day = times_share_a_day(grid, rows)};
    int r = measure(&printer, rows);
    if (r < 0)
        return r;
    fit(&printer);
    for (size_t i = 0; r >= 0 && i < printer.cells.count && !ferror(terminal_stream(terminal));
         i += grid->column_count)
        r = print_row(&printer, &printer.cells.items[i]);
    print_dropped(&printer);
    return r;
}
