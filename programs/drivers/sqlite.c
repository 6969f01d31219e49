/* SQLite in memory: inserts, indexes, joins, grouping, sorting, patterns and updates. */
#include "../common.h"
#include <sqlite3.h>

static int row(void *unused, int columns, char **values, char **names) {
    for (int i = 0; i < columns; i++)
        if (values[i]) absorb_bytes(values[i], strlen(values[i]));
    return 0;
}

static void execute(sqlite3 *db, const char *sql) {
    char *error;
    if (sqlite3_exec(db, sql, row, NULL, &error) != SQLITE_OK) fail(error);
}

int main(int argc, char **argv) {
    int rows = 1000 * work(argc, argv);
    char *text = sample_text(1 << 16);
    sqlite3 *db;
    sqlite3_stmt *insert;
    REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
    execute(db, "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INT, price REAL, note TEXT);"
                "CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, region INT);"
                "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 1999)"
                "  INSERT INTO customers SELECT i, printf('c%x', i * 7919), i % 17 FROM n;"
                "BEGIN");
    REQUIRE(!sqlite3_prepare_v2(db, "INSERT INTO orders VALUES(NULL, ?, ?, ?)", -1, &insert, NULL));
    for (int i = 0; i < rows; i++) {
        sqlite3_bind_int(insert, 1, next_random() % 2000);
        sqlite3_bind_double(insert, 2, next_random() % 40000 / 4.0);
        sqlite3_bind_text(insert, 3, text + next_random() % 65000, 24, SQLITE_STATIC);
        REQUIRE(sqlite3_step(insert) == SQLITE_DONE);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
    execute(db, "COMMIT; CREATE INDEX by_customer ON orders(customer, price);"
                "SELECT region, count(*), sum(price), max(note) FROM orders"
                "  JOIN customers ON customer = customers.id GROUP BY region;"
                "SELECT id, note FROM orders ORDER BY note, id LIMIT 200 OFFSET 500;"
                "SELECT count(*) FROM orders WHERE note LIKE '%ta%e%';"
                "SELECT name, (SELECT avg(price) FROM orders WHERE customer = c.id) FROM customers c;"
                "SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY customer ORDER BY price) r"
                "  FROM orders);"
                "UPDATE orders SET price = price * 2, note = upper(note) WHERE id % 3 = 0;"
                "DELETE FROM orders WHERE id % 5 = 0;"
                "SELECT count(DISTINCT substr(note, 1, 4)), total(price) FROM orders;");
    REQUIRE(sqlite3_close(db) == SQLITE_OK);
    return report();
}
