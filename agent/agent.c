/* The JVMTI agent that counts a Java method's calls: the only code of retroprof's that ever runs
 * inside a profiled process. session.h has the protocol.
 *
 * The JVM keeps each class as it was loaded. While the class-file hook is on, a retransformation
 * passes it through class_file.c; once that is off, another one restores it. A call that is under
 * way goes on in the code that it began in. The library is never unloaded, so a method that stays
 * changed only calls a function that does nothing. No failure ends the JVM. */
#include <fcntl.h>
#include <jvmti.h>
#include <sys/file.h>

#include "agent/choice.h"
#include "agent/probe.h"

#define MAX_CLASS_NAME 1024
/* Above the hook and the counted method. */
#define CALLER_DEPTH 2
#define PROBE_PATIENCE_MILLISECONDS 30000
#define LAST_FRAMES_MICROSECONDS 300000
#define FIRST_TO_KEEP_PARAMETER_NAMES 17
#define FIRST_WITH_VIRTUAL_THREADS 19
#define ACCESS_STATIC 0x8
#define HIDDEN_HOOK "its class loader hides the JVM's own classes"
#define BUSY "another recording is counting calls in it"

static jvmtiEnv *jvmti;
static jrawMonitorID monitor;       /* for choice.h; no call into Java is made under it */
static jrawMonitorID start_monitor; /* so that a session does not end before it has begun */
static jclass hook_class;
static int session_fd = -1;
static int release;    /* the JDK's, or less than 9 */
static size_t matches; /* of loaded methods, while a session starts */

#define TOOL(function, ...) (*jvmti)->function(jvmti, ##__VA_ARGS__)
#define JAVA(function, ...) (*env)->function(env, ##__VA_ARGS__)
#define LOCKED(expression)                          \
    ({                                              \
        TOOL(RawMonitorEnter, monitor);             \
        __typeof__(expression) value_ = expression; \
        TOOL(RawMonitorExit, monitor);              \
        value_;                                     \
    })
#define REPORT(...) LOCKED((choice_report(__VA_ARGS__), 0))

typedef struct ClassName {
    char text[MAX_CLASS_NAME];
} ClassName;

static ClassName with_dots(const char *name) {
    ClassName dotted;
    (void)snprintf(dotted.text, sizeof(dotted.text), "%.*s", (int)strcspn(name, ";"), name);
    for (char *slash = dotted.text; (slash = strchr(slash, '/'));)
        *slash = '.';
    return dotted;
}

static bool has_thrown(JNIEnv *env) {
    bool thrown = JAVA(ExceptionCheck);
    JAVA(ExceptionClear);
    return thrown;
}

static void JNICALL count_call(JNIEnv *env, jclass class, jint number) {
    const char *name = choice_method_name(number);
    if (!name)
        return;
    jvmtiFrameInfo caller = {0};
    jint count;
    /* With virtual threads that waits for every mount to end, and so for itself within one. */
    if (release < FIRST_WITH_VIRTUAL_THREADS)
        TOOL(GetStackTrace, NULL, CALLER_DEPTH, 1, &caller, &count);
    retroprof_count_call(name, (uintptr_t)caller.method << 16 ^ caller.location,
                         __builtin_frame_address(0));
}

/* A sandbox's loader might hide it. Asking runs the loader's code, which may load other classes. */
static bool can_see_hook(JNIEnv *env, jobject loader) {
    static __thread bool is_asking;
    if (!loader || is_asking || JAVA(PushLocalFrame, 8) < 0)
        return !has_thrown(env) && !loader;
    is_asking = true;
    jclass meta = JAVA(GetObjectClass, hook_class);
    jmethodID find = JAVA(GetStaticMethodID, meta, "forName",
                          "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;");
    jstring name = find ? JAVA(NewStringUTF, with_dots(AGENT_HOOK_CLASS).text) : NULL;
    jobject found = name ? JAVA(CallStaticObjectMethod, meta, find, name, JNI_FALSE, loader) : NULL;
    bool sees = !has_thrown(env) && JAVA(IsSameObject, found, hook_class);
    is_asking = false;
    JAVA(PopLocalFrame, NULL);
    return sees;
}

static void JNICALL on_class_file(jvmtiEnv *tool, JNIEnv *env, jclass class, jobject loader,
                                  const char *raw_name, jobject domain, jint size,
                                  const unsigned char *bytes, jint *ret_size,
                                  unsigned char **ret_bytes) {
    ClassName name = with_dots(raw_name ?: AGENT_HOOK_CLASS);
    int pattern =
        raw_name && !streq(raw_name, AGENT_HOOK_CLASS) ? LOCKED(choice_find_class(name.text)) : -1;
    if (pattern < 0)
        return;
    if (!class && !can_see_hook(env, loader)) {
        REPORT(AGENT_REFUSED, pattern, "%s: %s", name.text, HIDDEN_HOOK);
        return;
    }
    CLEANUP(buffer_clear) Buffer changed = {0};
    int r =
        LOCKED(class_file_add_hooks(cursor_of(bytes, size), choice_choose, name.text, &changed));
    if (r > 0 && TOOL(Allocate, (jlong)changed.bytes.count, ret_bytes) == JVMTI_ERROR_NONE) {
        memcpy(*ret_bytes, changed.bytes.items, changed.bytes.count);
        *ret_size = (jint)changed.bytes.count;
    } else if (r != 0) {
        REPORT(AGENT_REFUSED, pattern, "%s: %s", name.text,
               r == -EBADMSG ? "its class file is not understood" : "there is too little memory");
    }
}

/* While anyone takes this event, the JIT notes exactly which inlined method each instruction is
 * from, as with -XX:+DebugNonSafepoints. */
static void JNICALL on_compiled(jvmtiEnv *tool, jmethodID method, jint size, const void *address,
                                jint map_length, const jvmtiAddrLocationMap *map,
                                const void *info) {
}

static bool call_for_truth(JNIEnv *env, jobject object, const char *name) {
    jclass class = JAVA(GetObjectClass, object);
    jmethodID method = JAVA(GetMethodID, class, name, "()Z");
    return method && JAVA(CallBooleanMethod, object, method);
}

/* As `javac -parameters` leaves them. */
static bool has_parameter_names(JNIEnv *env, jclass class, jmethodID id, jint modifiers) {
    if (JAVA(PushLocalFrame, 8) < 0)
        return has_thrown(env);
    jobject method = JAVA(ToReflectedMethod, class, id, (modifiers & ACCESS_STATIC) != 0);
    jclass kind = method ? JAVA(GetObjectClass, method) : NULL;
    jmethodID get =
        kind ? JAVA(GetMethodID, kind, "getParameters", "()[Ljava/lang/reflect/Parameter;") : NULL;
    jobjectArray parameters = get ? JAVA(CallObjectMethod, method, get) : NULL;
    bool has = !has_thrown(env) && parameters && JAVA(GetArrayLength, parameters) > 0 &&
               call_for_truth(env, JAVA(GetObjectArrayElement, parameters, 0), "isNamePresent");
    has &= !has_thrown(env);
    JAVA(PopLocalFrame, NULL);
    return has;
}

typedef struct ClassSurvey {
    size_t matches; /* 1 for a class whose methods are not known yet */
    bool has_parameter_names;
} ClassSurvey;

static ClassSurvey survey_class(JNIEnv *env, jclass class, const char *name, bool asks_for_names) {
    jint count = 0;
    jmethodID *ids = NULL;
    ClassSurvey survey = {TOOL(GetClassMethods, class, &count, &ids) != JVMTI_ERROR_NONE};
    for (jint i = 0; i < count; i++) {
        char *method = NULL;
        jint modifiers = 0;
        if (TOOL(GetMethodName, ids[i], &method, NULL, NULL) == JVMTI_ERROR_NONE)
            survey.matches += LOCKED(choice_has_method(name, method));
        if (asks_for_names && !survey.has_parameter_names && method && !streq(method, "<clinit>") &&
            TOOL(GetMethodModifiers, ids[i], &modifiers) == JVMTI_ERROR_NONE)
            survey.has_parameter_names = has_parameter_names(env, class, ids[i], modifiers);
        TOOL(Deallocate, (unsigned char *)method);
    }
    TOOL(Deallocate, (unsigned char *)ids);
    return survey;
}

static jvmtiError count_matches(JNIEnv *env, jclass class, const char *name) {
    matches +=
        LOCKED(choice_find_class(name)) < 0 ? 0 : survey_class(env, class, name, false).matches;
    return JVMTI_ERROR_NONE;
}

/* Changing a class discards compiled code, so none is changed in vain. */
static jvmtiError change_class(JNIEnv *env, jclass class, const char *name) {
    int pattern = LOCKED(choice_find_class(name));
    if (pattern < 0 || survey_class(env, class, name, false).matches == 0)
        return JVMTI_ERROR_NONE;
    jobject loader = NULL;
    TOOL(GetClassLoader, class, &loader);
    jvmtiError result;
    if (!can_see_hook(env, loader))
        REPORT(AGENT_REFUSED, pattern, "%s: %s", name, HIDDEN_HOOK);
    else if (release < FIRST_TO_KEEP_PARAMETER_NAMES && loader &&
             survey_class(env, class, name, true).has_parameter_names)
        REPORT(AGENT_REFUSED, pattern,
               "%s: a JDK before %d would lose the names of its parameters; record it as a command "
               "instead",
               name, FIRST_TO_KEEP_PARAMETER_NAMES);
    else if ((result = TOOL(RetransformClasses, 1, &class)) != JVMTI_ERROR_NONE)
        REPORT(AGENT_REFUSED, pattern,
               "%s: the JVM does not let its class be changed (JVMTI error %d)", name, result);
    JAVA(DeleteLocalRef, loader);
    return JVMTI_ERROR_NONE;
}

static jvmtiError restore_class(JNIEnv *env, jclass class, const char *name) {
    return LOCKED(choice_has_changed(name)) ? TOOL(RetransformClasses, 1, &class)
                                            : JVMTI_ERROR_NONE;
}

/* Returns the first failure. Arrays and hidden classes, such as a lambda's, are passed over. */
static jvmtiError visit_classes(JNIEnv *env, jvmtiError (*visit)(JNIEnv *, jclass, const char *)) {
    jint count = 0;
    jclass *classes = NULL;
    jvmtiError result = TOOL(GetLoadedClasses, &count, &classes);
    for (jint i = 0; i < count; i++) {
        char *signature = NULL;
        jboolean is_modifiable = false;
        TOOL(IsModifiableClass, classes[i], &is_modifiable);
        if (is_modifiable &&
            TOOL(GetClassSignature, classes[i], &signature, NULL) == JVMTI_ERROR_NONE &&
            signature[0] == 'L' && !strstr(signature, "$$Lambda")) {
            jvmtiError own = visit(env, classes[i], with_dots(signature + 1).text);
            result = result ?: own;
        }
        TOOL(Deallocate, (unsigned char *)signature);
        JAVA(DeleteLocalRef, classes[i]);
    }
    TOOL(Deallocate, (unsigned char *)classes);
    return result;
}

static void set_events(jvmtiEventMode mode) {
    TOOL(SetEventNotificationMode, mode, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
    TOOL(SetEventNotificationMode, mode, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL);
}

/* In the JVM, since a second copy of this library must see it too. Returns what it was. */
static bool set_busy(JNIEnv *env, bool is_busy) {
    jfieldID field = JAVA(GetStaticFieldID, hook_class, HOOK_BUSY_FIELD, "I");
    if (has_thrown(env))
        return true;
    bool was_busy = JAVA(GetStaticIntField, hook_class, field);
    JAVA(SetStaticIntField, hook_class, field, is_busy);
    return was_busy;
}

static void end_session(void) {
    LOCKED((choice_end(), closep(&session_fd), 0));
}

static void JNICALL await_the_end(jvmtiEnv *tool, JNIEnv *env, void *unused) {
    while (flock(session_fd, LOCK_SH) < 0 && errno == EINTR)
        continue;
    TOOL(RawMonitorEnter, start_monitor);
    set_events(JVMTI_DISABLE);
    jvmtiError result = visit_classes(env, restore_class);
    set_busy(env, false);
    if (result == JVMTI_ERROR_NONE)
        REPORT(AGENT_RESTORED, 0, "%s", "");
    else
        REPORT(AGENT_RESTORED, 0, "JVMTI error %d", result);
    end_session();
    TOOL(RawMonitorExit, start_monitor);
}

static bool start_thread(JNIEnv *env) {
    jclass class = JAVA(FindClass, "java/lang/Thread");
    jmethodID create = class ? JAVA(GetMethodID, class, "<init>", "(Ljava/lang/String;)V") : NULL;
    jstring name = create ? JAVA(NewStringUTF, "retroprof") : NULL;
    jobject thread = name ? JAVA(NewObject, class, create, name) : NULL;
    return !has_thrown(env) && TOOL(RunAgentThread, thread, await_the_end, NULL,
                                    JVMTI_THREAD_NORM_PRIORITY) == JVMTI_ERROR_NONE;
}

static bool define_hook(JNIEnv *env) {
    if (hook_class)
        return true;
    CLEANUP(buffer_clear) Buffer file = {0};
    class_file_make_hook(&file);
    jclass class = JAVA(FindClass, AGENT_HOOK_CLASS);
    if (has_thrown(env) && !file.failed)
        class = JAVA(DefineClass, AGENT_HOOK_CLASS, NULL, (jbyte *)file.bytes.items,
                     (jsize)file.bytes.count);
    hook_class = has_thrown(env) || !class ? NULL : JAVA(NewGlobalRef, class);
    return hook_class;
}

/* Returns NULL, or why it could not. */
static const char *start_counting(JNIEnv *env) {
    JNINativeMethod hook = {AGENT_HOOK_METHOD, "(I)V", count_call};
    if (!define_hook(env))
        return "the JVM refused the agent's class";
    jint version = 0;
    TOOL(GetVersionNumber, &version);
    release = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    matches = 0;
    visit_classes(env, count_matches);
    if (matches > AGENT_MAX_METHODS)
        return "over 1,024 methods match; give a narrower name";
    if (set_busy(env, true))
        return BUSY;
    JAVA(RegisterNatives, hook_class, &hook, 1);
    if (has_thrown(env) || !start_thread(env)) {
        set_busy(env, false);
        return "the JVM could start no thread for the agent";
    }
    set_events(JVMTI_ENABLE);
    visit_classes(env, change_class);
    return NULL;
}

static void start_session(JNIEnv *env) {
    TOOL(RawMonitorEnter, start_monitor);
    const char *problem = start_counting(env);
    REPORT(problem ? AGENT_FAILED : AGENT_STARTED, 0, "%s", problem ?: "");
    if (problem)
        end_session();
    TOOL(RawMonitorExit, start_monitor);
}

static bool is_recorder_there(int fd) {
    return flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

/* No code of the program has run yet, and none may before its calls can be seen. */
static void JNICALL on_vm_start(jvmtiEnv *tool, JNIEnv *env, jthread thread) {
    for (int i = 0;
         i < PROBE_PATIENCE_MILLISECONDS && !probe_is_set() && is_recorder_there(session_fd); i++)
        usleep(1000);
    if (!probe_is_set())
        REPORT(AGENT_FAILED, 0, "%s",
               "its probe was not set in time, so its first calls are missing");
    start_session(env);
}

/* Java frames are named from the living process. */
static void JNICALL on_vm_end(jvmtiEnv *tool, JNIEnv *env) {
    if (probe_is_set())
        usleep(LAST_FRAMES_MICROSECONDS);
}

static bool set_up(JavaVM *vm) {
    static const jvmtiCapabilities capabilities = {.can_retransform_classes = 1,
                                                   .can_generate_compiled_method_load_events = 1};
    static const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_start,
                                                  .VMDeath = on_vm_end,
                                                  .ClassFileLoadHook = on_class_file,
                                                  .CompiledMethodLoad = on_compiled};
    return (jvmti || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) == JNI_OK) &&
           (monitor || TOOL(CreateRawMonitor, "retroprof", &monitor) == JVMTI_ERROR_NONE) &&
           (start_monitor ||
            TOOL(CreateRawMonitor, "retroprof start", &start_monitor) == JVMTI_ERROR_NONE) &&
           TOOL(AddCapabilities, &capabilities) == JVMTI_ERROR_NONE &&
           TOOL(SetEventCallbacks, &callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE;
}

static bool open_session(JavaVM *vm, const char *path) {
    CLEANUP(closep) int fd = open(path ?: "", O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 || !is_recorder_there(fd))
        return false;
    const char *problem = !set_up(vm)                    ? "the JVM lets no classes be changed"
                          : LOCKED(session_fd >= 0)      ? BUSY
                          : LOCKED(choice_begin(fd)) < 0 ? "it cannot read the patterns"
                                                         : NULL;
    if (problem)
        (void)dprintf(fd, "%c0 %s\n", AGENT_FAILED, problem);
    else
        session_fd = TAKE_FD(fd);
    return !problem;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    if (open_session(vm, options)) {
        TOOL(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
        TOOL(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL);
    }
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) {
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) == JNI_OK && open_session(vm, options))
        start_session(env);
    return JNI_OK;
}
