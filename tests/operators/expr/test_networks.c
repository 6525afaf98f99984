#include "operators/expr/strings/network.h"
#include "tests/operators/expr/examples.h"
#include "tests/support/suite.h"

SUITE(expr_networks);

Test(expr_networks, an_address_is_in_a_network_by_its_prefix) {
    static const example_t examples[] = {
        {"cidr_match('10.127.255.255', '10.0.0.0/9')", "BOOLEAN true"},
        {"cidr_match('10.128.0.0', '10.0.0.0/9')", "BOOLEAN false"},
        {"cidr_match(' 10.1.2.3 ', '10.9.9.9/8')", "BOOLEAN true"},
        {"cidr_match('10.1.2.3', '10.1.2.3')", "BOOLEAN true"},
        {"cidr_match('10.1.2.2', '10.1.2.3')", "BOOLEAN false"},
        {"cidr_match('::ffff:10.1.2.3', '10.0.0.0/8')", "BOOLEAN true"},
        {"cidr_match('10.1.2.3', '::ffff:10.0.0.0/104')", "BOOLEAN true"},
        {"cidr_match('2001:DB8::1', '2001:db8::/32')", "BOOLEAN true"},
        {"cidr_match('fe80::1%eth0', 'fe80::/10')", "BOOLEAN true"},
        {"cidr_match('::1', '0.0.0.0/0')", "BOOLEAN false"},
        {0},
    };
    examples_check(examples);
}

Test(expr_networks, a_bad_address_is_false_and_a_bad_network_an_error) {
    static const example_t examples[] = {
        {"cidr_match('', '::/0')", "BOOLEAN false"},
        {"cidr_match('10.0.0.256', '::/0')", "BOOLEAN false"},
        {"cidr_match('010.0.0.1', '::/0')", "BOOLEAN false"},
        {"cidr_match('10.0.0.1.', '::/0')", "BOOLEAN false"},
        {"cidr_match(null, '::/0')", "BOOLEAN NULL"},
        {"cidr_match('::1', #'10.0.0.0/33')", "refused: expected a network"},
        {"cidr_match('::1', #'10.0.0.0/')", "refused: expected a network"},
        {"cidr_match('::1', $'10/8')", "fails: '10/8' is not a network"},
        {0},
    };
    examples_check(examples);
}

Test(expr_networks, an_ipv4_network_is_mapped_and_masked) {
    address_t masked, expected;
    int bits = 0;
    cr_assert(network_parse(TEXT("192.168.77.1/20"), &masked, &bits));
    cr_assert(address_parse(TEXT("::ffff:c0a8:4000"), &expected));
    cr_assert_eq(bits, 116);
    cr_assert_arr_eq(masked.bytes, expected.bytes, sizeof masked.bytes);
}
