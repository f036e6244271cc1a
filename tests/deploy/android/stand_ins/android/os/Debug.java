package android.os;

import java.util.HashMap;
import java.util.Map;

public final class Debug {
    public static class MemoryInfo {
        private final Map<String, String> statistics = new HashMap<>();

        public String getMemoryStat(String name) {
            return statistics.get(name);
        }
    }

    public static void getMemoryInfo(MemoryInfo info) {
        info.statistics.put("summary.total-pss", "90000");
        info.statistics.put("summary.java-heap", "12000");
    }
}
