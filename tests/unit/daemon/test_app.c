#include "daemon/processes/app.h"
#include "tests/unit/unit.h"

/* `line` has a | after each argument. "" stands for no app. */
static void assert_app(const AppPolicy *policy, const char *executable, const char *line,
                       const char *expected) {
    char bytes[256];
    size_t size = strlen(line);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(line[i] == '|' ? 0 : line[i]);
    char *app = app_name(policy, executable, (Arguments){bytes, size});
    assert_string_equal(app ? app : "", expected);
    free(app);
}

static void interpreters_are_named_by_what_they_run(void **state) {
    static const char *const cases[][3] = {
        {"/opt/jdk/bin/java", "java|-Xmx1g|-Dpassword=x|-jar|/srv/orders.jar|--port|1|",
         "orders.jar"},
        {"/opt/jdk/bin/java", "java|-cp|a.jar:b.jar|--add-opens|x/y=z|@flags|com.shop.Main|go|",
         "com.shop.Main"},
        {"/opt/jdk/bin/java", "java|--module-path=mods|--module=shop/com.shop.Main|",
         "com.shop.Main"},
        {"/opt/jdk/bin/java", "java|-cp|jruby.jar|org.jruby.Main|-I|lib|bin/billing.rb|",
         "billing.rb"},
        {"/opt/jdk/bin/java", "java|-version|", ""},
        {"/opt/jdk/bin/java", "java|-cp|a.jar|com.shop.Ma", ""},
        {"/opt/jdk/bin/javac", "javac|Main.java|", ""},
        {"/usr/bin/python3.11", "/usr/bin/python3|-u|-W|ignore|./backup.py|--token|x|",
         "backup.py"},
        {"/usr/bin/python3.11", "python3|-um|http.server|80|", "http.server"},
        {"/usr/bin/python3.11", "python3|-mvenv|env|", "venv"},
        {"/usr/bin/python3.11", "python3|-c|print('secret')|", ""},
        {"/usr/bin/python3.11", "python3|-|secret|", ""},
        {"/usr/bin/python3.11", "gunicorn: worker [shop]|x|", ""},
        {"/usr/bin/node", "node|-r|dotenv/config|server.js|", "server.js"},
        {"/usr/bin/node", "node|-pe|login('secret')|", ""},
        {"/usr/bin/php8.2", "php|-R|login('secret');|", ""},
        {"/usr/bin/bash", "bash|+o|history|-c|login secret|", ""},
        {"/usr/bin/dash", "/bin/sh|-ec|curl -u me:secret|", ""},
        {"/usr/bin/bash", "bash|-o|pipefail|/etc/cron.daily/rotate|", "rotate"},
        {"/usr/bin/perl", "perl|-ne|print|log|", ""},
        {"/usr/bin/sha256sum", "sha256sum|file|", ""},
        {"/lib/systemd/systemd-journald", "/lib/systemd/systemd-journald|", "systemd-journald"},
        {NULL, "python3|job.py|", "job.py"},
        {NULL, "", ""},
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++)
        assert_app(&(AppPolicy){0}, cases[i][0], cases[i][1], cases[i][2]);
}

static void the_first_matching_rule_wins(void **state) {
    AppPolicy policy = {0};
    assert_int_equal(app_policy_add_rule(&policy, " orders : *-Dservice=orders *", NULL), 0);
    assert_int_equal(app_policy_add_rule(&policy, "other:*-Dservice=*", NULL), 0);
    assert_int_equal(app_policy_add_rule(&policy, "no glob", NULL), -EINVAL);
    assert_int_equal(app_policy_add_rule(&policy, ": *", NULL), -EINVAL);
    assert_app(&policy, "java", "java|-Dservice=orders|-jar|app.jar|", "orders");
    assert_app(&policy, "java", "java|-Dservice=stock|-jar|app.jar|", "other");
    assert_app(&policy, "java", "java|-jar|app.jar|", "app.jar");
    app_policy_clear(&policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interpreters_are_named_by_what_they_run),
        cmocka_unit_test(the_first_matching_rule_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
