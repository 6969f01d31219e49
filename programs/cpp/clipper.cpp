// Clipper2: intersects, unites and inflates random polygons.
#include <clipper2/clipper.h>

#include "../common.h"

using namespace Clipper2Lib;

static Paths64 polygons() {
    Paths64 paths(4);
    for (Path64 &path : paths)
        for (int i = 0; i < 20; i++) {
            int64_t x = next_random() % 10000;
            path.emplace_back(x, int64_t(next_random() % 10000));
        }
    return paths;
}

static void absorb_paths(const Paths64 &paths) {
    REQUIRE(!paths.empty());
    for (const Path64 &path : paths)
        for (Point64 point : path) absorb(point.x * 65536 + point.y);
}

int main(int argc, char **argv) {
    for (int round = work(argc, argv); round > 0; round--) {
        Paths64 subject = polygons(), clip = polygons();
        Paths64 common = Intersect(subject, clip, FillRule::NonZero);
        absorb_paths(common);
        absorb_paths(Union(subject, clip, FillRule::EvenOdd));
        absorb_paths(SimplifyPaths(InflatePaths(common, 40, JoinType::Round, EndType::Polygon), 2));
    }
    return report();
}
