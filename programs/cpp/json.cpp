// JSON for Modern C++: builds, prints, parses, compares and patches documents.
#define JSON_NO_IO
#include <nlohmann/json.hpp>

#include "../common.h"

static_assert(NLOHMANN_JSON_VERSION_MAJOR == 3 && NLOHMANN_JSON_VERSION_MINOR == 11);
using nlohmann::json;

static json order(const char *text) {
    auto words = [&](size_t size) { return std::string(text + next_random() % 60000, size); };
    json lines = json::array();
    for (int count = 1 + next_random() % 6; count > 0; count--)
        lines.push_back({{"item", words(12)}, {"count", next_random() % 20}, {"price", next_random() % 100000 / 100.0}});
    return {{"id", next_random()}, {"paid", next_random() % 2 == 0}, {"note", words(60)}, {"lines", lines}};
}

int main(int argc, char **argv) {
    const char *text = sample_text(1 << 16);
    for (int round = work(argc, argv); round > 0; round--) {
        json orders;
        for (int i = 0; i < 100; i++) orders.push_back(order(text));
        std::string printed = orders.dump(round % 2 ? 2 : -1);
        absorb_bytes(printed.data(), printed.size());
        json changed = json::parse(printed);
        REQUIRE(changed == orders);
        for (int i = 0; i < 10; i++) changed[next_random() % 100] = order(text);
        REQUIRE(orders.patch(json::diff(orders, changed)) == changed);
    }
    return report();
}
