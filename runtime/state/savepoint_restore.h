// Replaces a checkpoint folder's state with a savepoint's.
//
// The new store is built and judged in a folder of its own. One rename of that folder decides the matter: a crash
// before it leaves the old state, and after it whoever next locks the checkpoint folder finishes the swap.
#pragma once

#include "runtime/state/savepoint.h"
#include "runtime/state/stored.h"

// In a checkpoint folder while a swap is unfinished.
#define SAVEPOINT_DECIDED "tocsin.restored"

// The plan has a checkpoint folder, which no job holds. If the file is damaged or does not fit, nothing is altered.
bool savepoint_restore(const char *path, const plan_t *plan, strings_t reset, savepoint_info_t *info,
                       tocsin_error_t *err);
// For whoever has just locked the folder. It does nothing unless a swap is unfinished.
bool savepoint_finish_restore(const char *folder, tocsin_error_t *err);

// Makes a store of the savepoint in an empty folder, and leaves it open.
store_t *savepoint_unpack(const char *path, const char *folder, savepoint_info_t *info, tocsin_error_t *err);
// Refuses a savepoint with another job's name, of which the plan would keep nothing.
bool savepoint_check_kinship(const savepoint_info_t *info, const plan_t *plan, stored_verdicts_t verdicts,
                             tocsin_error_t *err);
