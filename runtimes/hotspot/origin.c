#include "runtimes/hotspot/origin.h"

#include "base/macro.h"

static const char *const jdk_libraries[] = {
    "libjvm.", "libjava.", "libjli.",    "libjimage.", "libnio.",
    "libnet.", "libzip.",  "libverify.", NULL,
};

static const char *const standard_packages[] = {
    "java.",      "javax.",    "jdk.",          "sun.",    "com.sun.",
    "kotlin.",    "scala.",    "clojure.",      "groovy.", "org.codehaus.groovy.",
    "org.jruby.", "org.joni.", "org.jcodings.", "jnr.",    "com.headius.",
    "com.kenai.", NULL,
};

/* A method's name does not say which jar it is from, so only well-known libraries are told. */
static const char *const library_packages[] = {
    "akka.",
    "ch.qos.",
    "com.amazonaws.",
    "com.fasterxml.",
    "com.google.",
    "com.mongodb.",
    "com.mysql.",
    "com.zaxxer.",
    "io.grpc.",
    "io.lettuce.",
    "io.micrometer.",
    "io.micronaut.",
    "io.netty.",
    "io.opentelemetry.",
    "io.quarkus.",
    "io.undertow.",
    "io.vertx.",
    "jakarta.",
    "kotlinx.",
    "okhttp3.",
    "okio.",
    "oracle.",
    "org.apache.",
    "org.eclipse.",
    "org.glassfish.",
    "org.hibernate.",
    "org.jboss.",
    "org.postgresql.",
    "org.slf4j.",
    "org.springframework.",
    "reactor.",
    "redis.clients.",
    "software.amazon.",
    NULL,
};

FrameOrigin hotspot_class_origin(const char *name) {
    if (startswith_any(name, standard_packages))
        return ORIGIN_RUNTIME;
    /* Tomcat compiles a program's pages into a package of its own. */
    return startswith_any(name, library_packages) && !startswith(name, "org.apache.jsp.")
               ? ORIGIN_PACKAGE
               : ORIGIN_APP;
}

/* Beside the methods that it compiles a Ruby file to, JRuby puts helpers of its own. */
static bool is_jruby_helper(const Frame *frame) {
    return frame->kind >= FRAME_JAVA_INTERPRETED && frame->kind <= FRAME_JAVA_INLINED &&
           endswith(frame->source_file ?: "", ".rb");
}

FrameOrigin hotspot_origin(const Frame *frame) {
    if (is_jruby_helper(frame))
        return ORIGIN_RUNTIME;
    switch (frame->kind) {
    case FRAME_JAVA_INTERPRETED:
    case FRAME_JAVA_COMPILED:
    case FRAME_JAVA_INLINED:
        return hotspot_class_origin(frame->name ?: "");
    case FRAME_NATIVE:
        return frame->module && (streq(frame->module, "java") ||
                                 startswith_any(frame->module, jdk_libraries))
                   ? ORIGIN_RUNTIME
                   : ORIGIN_UNKNOWN;
    default:
        return ORIGIN_UNKNOWN;
    }
}
