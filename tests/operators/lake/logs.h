// Delta logs written by hand, in the scratch folder "t". In their JSON ' stands for ", and ` for \".
#pragma once

#include "operators/lake/delta/table.h"

#define PROTOCOL "{'protocol':{'minReaderVersion':1,'minWriterVersion':2}}\n"
#define FEATURES(readers, writers)                                                                                     \
    "{'protocol':{'minReaderVersion':3,'minWriterVersion':7,'readerFeatures':[" readers "],'writerFeatures':[" writers \
    "]}}\n"
#define FIELD(name, type) "{`name`:`" name "`,`type`:" type ",`nullable`:true,`metadata`:{}}"
#define STRUCT(fields) "{`type`:`struct`,`fields`:[" fields "]}"
#define METADATA(fields, partitions, properties)                                                                       \
    "{'metaData':{'id':'one','name':'kept','format':{'provider':'parquet','options':{}},'schemaString':'" STRUCT(      \
        fields) "','partitionColumns':[" partitions "],'configuration':{" properties "}}}\n"
#define COLUMN_N FIELD("n", "`long`")
#define PLAIN_TABLE PROTOCOL METADATA(COLUMN_N, "", "")
#define ADD(path) "{'add':{'path':'" path "','partitionValues':{},'size':1,'dataChange':true}}\n"
#define REMOVE(path) "{'remove':{'path':'" path "','dataChange':true}}\n"

// Lasts as long as the test.
arena_t *logs_arena(void);
// With no companion, so it neither reads nor writes checkpoints.
delta_table_t *logs_open(void);
const char *logs_path(int version);
void logs_write(int version, const char *lines);
const char *logs_read(int version);
// The paths, with a space between them.
const char *logs_names(delta_files_t files);
// The same for a snapshot, or else the error.
const char *logs_load(int version);
void logs_expect(const char *text, const char *part);
