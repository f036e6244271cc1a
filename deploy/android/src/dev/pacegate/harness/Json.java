package dev.pacegate.harness;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/** Builds one strict JSON object, out of whatever values an app hands over. */
final class Json {
    private static final int MAX_DEPTH = 32;

    private final StringBuilder text = new StringBuilder();
    private final Map<Object, Object> enclosing = new IdentityHashMap<>(2);

    static Json line(String type, String name) {
        return new Json().put("type", type).put("name", name(name));
    }

    /** Telemetry has no empty names. */
    static String name(String given) {
        return given == null || given.isEmpty() ? "(unnamed)" : given;
    }

    Json put(String key, Object value) {
        if (text.length() > 0) {
            text.append(',');
        }
        member(key, value);
        return this;
    }

    void appendLineTo(StringBuilder out) {
        out.append('{').append(text).append("}\n");
    }

    private void member(Object key, Object value) {
        string(String.valueOf(key));
        text.append(':');
        value(value);
    }

    private void value(Object value) {
        if (value == null || value instanceof Boolean || isJsonNumber(value)) {
            text.append(value);
        } else if (value instanceof Json) {
            text.append('{').append(((Json) value).text).append('}');
        } else if (value instanceof Map
                || value instanceof Collection
                || value.getClass().isArray()) {
            container(value);
        } else {
            string(String.valueOf(value.toString()));
        }
    }

    /** JSON has no NaN or infinity, so those become strings. */
    private static boolean isJsonNumber(Object value) {
        if (value instanceof Double || value instanceof Float) {
            double number = ((Number) value).doubleValue();
            return !Double.isNaN(number) && !Double.isInfinite(number);
        }
        return value instanceof Long
                || value instanceof Integer
                || value instanceof Short
                || value instanceof Byte;
    }

    private void container(Object container) {
        if (enclosing.size() == MAX_DEPTH || enclosing.put(container, container) != null) {
            string("(nested too deeply)");
            return;
        }
        String separator = "";
        if (container instanceof Map) {
            text.append('{');
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) container).entrySet()) {
                text.append(separator);
                member(entry.getKey(), entry.getValue());
                separator = ",";
            }
            text.append('}');
        } else {
            text.append('[');
            for (Object item : items(container)) {
                text.append(separator);
                value(item);
                separator = ",";
            }
            text.append(']');
        }
        enclosing.remove(container);
    }

    private static Collection<?> items(Object collectionOrArray) {
        if (collectionOrArray instanceof Collection) {
            return (Collection<?>) collectionOrArray;
        }
        List<Object> items = new ArrayList<>();
        for (int index = 0; index < Array.getLength(collectionOrArray); index++) {
            items.add(Array.get(collectionOrArray, index));
        }
        return items;
    }

    /** Half of a surrogate pair is left for the UTF-8 encoder, which writes a question mark. */
    private void string(String value) {
        text.append('"');
        for (int index = 0; index < value.length(); index++) {
            char character = value.charAt(index);
            if (character == '"' || character == '\\') {
                text.append('\\').append(character);
            } else if (character < ' ' || breaksLines(character)) {
                text.append("\\u").append(Integer.toHexString(0x10000 | character), 1, 5);
            } else {
                text.append(character);
            }
        }
        text.append('"');
    }

    private static boolean breaksLines(char character) {
        return character == 0x85 || character == 0x2028 || character == 0x2029;
    }
}
