package dev.pacegate.harness;

import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/**
 * Reaches Android's public API by reflection, so that the harness builds and runs on any JVM. What
 * a platform lacks is skipped.
 */
final class Android {
    /** Trace.beginSection throws on a longer name. */
    private static final int MAX_SECTION_NAME = 127;

    private static final Class<?> TRACE = type("android.os.Trace");
    private static final Method IS_ENABLED = method(TRACE, "isEnabled");
    private static final Method BEGIN = method(TRACE, "beginSection", String.class);
    private static final Method END = method(TRACE, "endSection");
    private static final Method BEGIN_ASYNC =
            method(TRACE, "beginAsyncSection", String.class, int.class);
    private static final Method END_ASYNC =
            method(TRACE, "endAsyncSection", String.class, int.class);

    private Android() {}

    static Map<Object, Object> bundleToMap(Object bundle) {
        Object keys = call(method(bundle.getClass(), "keySet"), bundle);
        Method get = method(bundle.getClass(), "get", String.class);
        if (!(keys instanceof Set) || get == null) {
            throw new IllegalArgumentException(
                    "Pacegate.configure takes a Bundle or a Map, not " + bundle.getClass());
        }
        Map<Object, Object> values = new HashMap<>();
        for (Object key : (Set<?>) keys) {
            values.put(key, call(get, bundle, key));
        }
        return values;
    }

    /** Before Android 10 there is no asking, so sections are always offered. */
    static boolean isTracing() {
        return BEGIN != null && !Boolean.FALSE.equals(call(IS_ENABLED, null));
    }

    static void beginSection(String name) {
        call(BEGIN, null, sectionName(name));
    }

    static void endSection() {
        call(END, null);
    }

    static void beginAsyncSection(String name, int cookie) {
        call(BEGIN_ASYNC, null, sectionName(name), cookie);
    }

    static void endAsyncSection(String name, int cookie) {
        call(END_ASYNC, null, sectionName(name), cookie);
    }

    static void sustainPerformance(Object window) {
        call(method(window.getClass(), "setSustainedPerformanceMode", boolean.class), window, true);
    }

    /** The figures of {@code dumpsys meminfo}'s summary, by the name of their metric. */
    static Map<String, Integer> memoryKb() {
        Map<String, Integer> memoryKb = new LinkedHashMap<>();
        Class<?> infoType = type("android.os.Debug$MemoryInfo");
        if (infoType == null) {
            return memoryKb;
        }
        Object info;
        try {
            info = infoType.getConstructor().newInstance();
        } catch (ReflectiveOperationException unavailable) {
            return memoryKb;
        }
        call(method(type("android.os.Debug"), "getMemoryInfo", infoType), null, info);
        Method statistic = method(infoType, "getMemoryStat", String.class);
        putNumber(memoryKb, "memory_pss", call(statistic, info, "summary.total-pss"));
        putNumber(memoryKb, "memory_java_heap", call(statistic, info, "summary.java-heap"));
        return memoryKb;
    }

    private static void putNumber(Map<String, Integer> numbers, String key, Object text) {
        if (text != null) {
            numbers.put(key, Integer.valueOf(text.toString()));
        }
    }

    private static String sectionName(String name) {
        return name.substring(0, Math.min(name.length(), MAX_SECTION_NAME));
    }

    private static Class<?> type(String name) {
        try {
            return Class.forName(name);
        } catch (ClassNotFoundException absent) {
            return null;
        }
    }

    private static Method method(Class<?> type, String name, Class<?>... parameters) {
        try {
            return type == null ? null : type.getMethod(name, parameters);
        } catch (NoSuchMethodException absent) {
            return null;
        }
    }

    private static Object call(Method method, Object target, Object... arguments) {
        try {
            return method == null ? null : method.invoke(target, arguments);
        } catch (ReflectiveOperationException unavailable) {
            return null;
        }
    }
}
