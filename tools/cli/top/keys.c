// What each key does.
#include "runtime/text/utf8.h"
#include "tools/cli/top/dashboard.h"

enum { LONGEST_FILTER = 1000, CONTROL_U = 21 };

static void tap_selected(dashboard_t *self, const char *filter) {
    self->is_on_actors = self->watch.is_frozen = false;
    sampler_start(&self->sampler, buffer_string(&self->node.name), filter);
}

static void edit_filter(dashboard_t *self, keystroke_t key) {
    buffer_t *typed = &self->typed;
    if (key == PRESSED_ENTER)
        tap_selected(self, buffer_string(typed));
    else if (key == PRESSED_BACKSPACE && typed->size)
        typed->size = utf8_prefix(buffer_text(typed), typed->size - 1).size;
    else if (key == CONTROL_U)
        typed->size = 0;
    else if (key >= ' ' && key < PRESSED_UP && typed->size < LONGEST_FILTER)
        utf8_write(key, typed);
    self->is_typing = key != PRESSED_ENTER && key != PRESSED_ESCAPE;
}

static void move(dashboard_t *self, int64_t rows, int64_t pages) {
    scene_t scene = dashboard_scene(self);
    table_t table = self->is_on_actors ? actors_table(&scene) : nodes_table(&scene, self->sort);
    table_cursor_t *cursor = self->is_on_actors ? &self->actor : &self->node;
    size_t row = cursor->row;
    table_move_cursor(&table, cursor, rows + pages * (int64_t)cursor->page);
    if (sampler_is_on(&self->sampler) && cursor->row != row)
        tap_selected(self, "");
}

static void go_to_blame(dashboard_t *self) {
    stats_diagnosis_t diagnosis = dashboard_scene(self).diagnosis;
    const stats_actor_t *actor = diagnosis.stuck ? diagnosis.stuck : diagnosis.bottleneck;
    if (!actor)
        return;
    sampler_stop(&self->sampler);
    table_select(&self->actor, actor->name);
    self->is_on_actors = diagnosis.stuck || !diagnosis.bottleneck_node;
    if (!self->is_on_actors)
        table_select(&self->node, diagnosis.bottleneck_node->name);
}

// From an actor, it is the last of that actor's nodes that is tapped. False if there is none.
static bool select_node_to_tap(dashboard_t *self) {
    if (!self->is_on_actors)
        return self->node.name.size > 0;
    const stats_actor_t *actor = stats_find_actor(self->watch.now, buffer_string(&self->actor.name));
    if (!actor || !actor->nodes.count)
        return false;
    table_select(&self->node, actor->nodes.items[actor->nodes.count - 1]);
    return true;
}

static void obey(dashboard_t *self, keystroke_t key) {
    switch (key) {
    case PRESSED_UP:
    case 'k':
        move(self, -1, 0);
        break;
    case PRESSED_DOWN:
    case 'j':
        move(self, 1, 0);
        break;
    case PRESSED_PAGE_UP:
        move(self, 0, -1);
        break;
    case PRESSED_PAGE_DOWN:
        move(self, 0, 1);
        break;
    case PRESSED_HOME:
    case 'g':
        move(self, INT32_MIN, 0);
        break;
    case PRESSED_END:
    case 'G':
        move(self, INT32_MAX, 0);
        break;
    case '\t':
        sampler_stop(&self->sampler);
        self->is_on_actors = !self->is_on_actors;
        break;
    case PRESSED_ENTER:
        if (sampler_is_on(&self->sampler))
            sampler_stop(&self->sampler);
        else if (select_node_to_tap(self))
            tap_selected(self, "");
        break;
    case '/':
        self->is_typing = select_node_to_tap(self);
        break;
    case PRESSED_ESCAPE:
        sampler_stop(&self->sampler);
        break;
    case 'b':
        go_to_blame(self);
        break;
    case 's':
        self->sort = (self->sort + 1) % SORTS;
        if (!sampler_is_on(&self->sampler))
            table_select(&self->node, "");
        break;
    case ' ':
        self->watch.is_frozen = !self->watch.is_frozen;
        break;
    case '?':
    case 'h':
        self->shows_help = true;
        break;
    case 'q':
        self->is_quitting = true;
        break;
    }
}

void dashboard_press(dashboard_t *self, keystroke_t key) {
    if (key == PRESSED_OTHER)
        return;
    if (self->is_typing)
        edit_filter(self, key);
    else if (self->shows_help)
        self->shows_help = false;
    else
        obey(self, key);
}
