package dev.pacegate.harness;

import java.io.File;
import java.util.HashMap;
import java.util.Map;

/** The agent's arguments, whose names start with {@code pacegate.}. */
final class Settings {
    private static final String PREFIX = "pacegate.";
    private static final String FLAG_PREFIX = PREFIX + "flag.";

    final File output;
    final int warmups;
    final int iterations;
    final String mockUrl;
    final Map<String, Boolean> flags = new HashMap<>();

    private final Map<String, String> values = new HashMap<>();

    Settings(Map<?, ?> arguments) {
        for (Map.Entry<?, ?> argument : arguments.entrySet()) {
            String key = String.valueOf(argument.getKey());
            if (key.startsWith(PREFIX) && argument.getValue() != null) {
                String value = argument.getValue().toString();
                values.put(key, value);
                if (key.startsWith(FLAG_PREFIX)) {
                    flags.put(key.substring(FLAG_PREFIX.length()), Boolean.valueOf(value));
                }
            }
        }
        String folder = values.get(PREFIX + "output");
        output = folder == null ? null : new File(folder, "telemetry.jsonl");
        warmups = count(PREFIX + "warmups", 0);
        iterations = count(PREFIX + "iterations", 1);
        mockUrl = values.get(PREFIX + "mock_url");
    }

    boolean sameAs(Settings other) {
        return values.equals(other.values);
    }

    private int count(String key, int otherwise) {
        String value = values.get(key);
        if (value == null) {
            return otherwise;
        }
        if (!value.matches("[0-9]{1,9}")) {
            throw new IllegalArgumentException(key + " is not a count: " + value);
        }
        return Integer.parseInt(value);
    }
}
