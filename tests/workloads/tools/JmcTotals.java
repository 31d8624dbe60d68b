import java.io.File;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.TreeMap;

/**
 * Prints how many events of each type JDK Mission Control's parser finds in a JFR file, by the
 * innermost frame's method. It uses reflection, so that it compiles without the parser.
 */
public class JmcTotals {
    static Object call(Object target, String type, String name, Object... arguments) throws Exception {
        for (Method method : Class.forName("org.openjdk.jmc." + type).getMethods()) {
            if (method.getName().equals(name)
                    && method.getParameterCount() == arguments.length
                    && (arguments.length == 0 || method.getParameterTypes()[0].isInstance(arguments[0]))) {
                return method.invoke(target, arguments);
            }
        }
        throw new NoSuchMethodException(name);
    }

    public static void main(String[] arguments) throws Exception {
        Object events = call(null, "flightrecorder.JfrLoaderToolkit", "loadEvents", new File(arguments[0]));
        Object attribute = Class.forName("org.openjdk.jmc.flightrecorder.JfrAttributes").getField("EVENT_STACKTRACE").get(null);
        Map<String, Integer> totals = new TreeMap<>();
        for (Object group : (Iterable<?>) events) {
            Object type = call(group, "common.item.IItemIterable", "getType");
            Object accessor = call(attribute, "common.item.IAttribute", "getAccessor", type);
            for (Object event : accessor == null ? new java.util.ArrayList<>() : (Iterable<?>) group) {
                Object stack = call(accessor, "common.item.IMemberAccessor", "getMember", event);
                Object frame = ((Iterable<?>) call(stack, "common.IMCStackTrace", "getFrames")).iterator().next();
                Object method = call(call(frame, "common.IMCFrame", "getMethod"), "common.IMCMethod", "getMethodName");
                totals.merge(call(type, "common.item.IType", "getIdentifier") + ":" + method, 1, Integer::sum);
            }
        }
        totals.forEach((name, count) -> System.out.println(name + " " + count));
    }
}
