#include "config/sql/missing.h"

#include "operators/aggregates/aggregate.h"
#include "operators/expr/function.h"

// As of Spark 4.1.
static const char names[] =
    "aes_decrypt aes_encrypt approx_top_k approx_top_k_accumulate approx_top_k_combine approx_top_k_estimate "
    "bitmap_and_agg bitmap_bit_position bitmap_bucket_number bitmap_construct_agg bitmap_count bitmap_or_agg collate "
    "collation count_min_sketch current_catalog current_database current_schema current_time current_user decimal "
    "from_avro from_csv from_protobuf from_xml grouping grouping_id histogram_numeric hll_sketch_agg "
    "hll_sketch_estimate hll_union hll_union_agg input_file_block_length input_file_block_start input_file_name "
    "is_variant_null java_method json_tuple kll_merge_agg_bigint kll_merge_agg_double kll_merge_agg_float "
    "kll_sketch_agg_bigint kll_sketch_agg_double kll_sketch_agg_float kll_sketch_get_n_bigint kll_sketch_get_n_double "
    "kll_sketch_get_n_float kll_sketch_get_quantile_bigint kll_sketch_get_quantile_double "
    "kll_sketch_get_quantile_float kll_sketch_get_rank_bigint kll_sketch_get_rank_double kll_sketch_get_rank_float "
    "kll_sketch_merge_bigint kll_sketch_merge_double kll_sketch_merge_float kll_sketch_to_string_bigint "
    "kll_sketch_to_string_double kll_sketch_to_string_float kurtosis listagg make_time monotonically_increasing_id "
    "parse_json percentile_cont percentile_disc randstr reflect regr_avgx regr_avgy regr_count regr_intercept regr_r2 "
    "regr_slope regr_sxx regr_sxy regr_syy schema_of_avro schema_of_csv schema_of_json schema_of_variant "
    "schema_of_variant_agg schema_of_xml sentences session_user skewness spark_partition_id st_asbinary "
    "st_geogfromwkb st_geomfromwkb st_setsrid st_srid stack string_agg theta_difference theta_intersection "
    "theta_intersection_agg theta_sketch_agg theta_sketch_estimate theta_union theta_union_agg time time_diff "
    "time_trunc to_avro to_csv to_number to_protobuf to_time to_variant_object to_xml try_aes_decrypt "
    "try_make_interval try_make_timestamp_ltz try_make_timestamp_ntz try_parse_json try_reflect try_to_number "
    "try_to_time try_variant_get uniform user variant_explode variant_explode_outer variant_get version xpath "
    "xpath_boolean xpath_double xpath_float xpath_int xpath_long xpath_number xpath_short xpath_string";

bool missing_is_call(const ast_t *call) {
    return syntax_is_call(call, names) && !function_find(call->name) && !aggregate_exists(call->name);
}
