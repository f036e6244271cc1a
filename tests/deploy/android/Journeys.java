import dev.pacegate.harness.Pacegate;
import dev.pacegate.harness.Scenario;
import dev.pacegate.harness.Span;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Uses the harness as an app would. Run it as {@code Journeys METHOD KEY=VALUE...}. */
public final class Journeys {
    private static final Bundle ARGUMENTS = new Bundle();

    /** Like Android's, it is no Map. */
    public static final class Bundle {
        private final Map<String, Object> values = new HashMap<>();

        public Set<String> keySet() {
            return values.keySet();
        }

        public Object get(String key) {
            return values.get(key);
        }
    }

    public static final class Window {
        public void setSustainedPerformanceMode(boolean enable) {
            System.out.println("sustained " + enable);
        }
    }

    public static void main(String[] words) throws Exception {
        for (String word : Arrays.copyOfRange(words, 1, words.length)) {
            ARGUMENTS.values.put(word.split("=")[0], word.split("=", 2)[1]);
        }
        Pacegate.configure(ARGUMENTS);
        Journeys.class.getDeclaredMethod(words[0]).invoke(null);
    }

    static void chat() throws Exception {
        Pacegate.measure(
                "open_chat",
                scenario -> {
                    scenario.step("load").metadata("account", 7);
                    try (Span load = Pacegate.span("load")) {
                        Pacegate.span("parse").close();
                        Thread.sleep(2);
                    }
                    scenario.step("render").metric("rows", 50, "count");
                    Pacegate.span("draw").close();
                    Pacegate.record("double", new int[] {2}, 4);
                    System.out.println(scenario.getId());
                });
    }

    static void threads() throws Exception {
        Pacegate.measure(
                "sync",
                scenario -> {
                    try (Span all = Pacegate.span("all")) {
                        List<Thread> workers = new ArrayList<>();
                        for (int worker = 0; worker < 8; worker++) {
                            String name = "worker" + worker;
                            workers.add(new Thread(() -> work(scenario, all, name)));
                            workers.get(worker).start();
                        }
                        for (Thread worker : workers) {
                            worker.join();
                        }
                    }
                });
    }

    private static void work(Scenario scenario, Span parent, String name) {
        try (Span own = parent.child(name)) {
            for (int item = 0; item < 200; item++) {
                Pacegate.span(name + ".item").close();
                Pacegate.record(name, item, item);
                scenario.step(name);
            }
        }
    }

    static void failsAfterStopping() throws Exception {
        int[] runs = {0};
        Pacegate.repeat(
                () -> {
                    Pacegate.start("send").metric("bytes", 10, "B").stop();
                    if (++runs[0] == 2) {
                        throw new AssertionError("not delivered");
                    }
                });
    }

    static void endings() throws Exception {
        Pacegate.repeat(
                () -> {
                    Pacegate.start("refused").fail("no network");
                    Pacegate.start("left").abandon("went back");
                    Pacegate.start("restarted");
                    Scenario second = Pacegate.start("restarted");
                    Pacegate.scenario("restarted").stop();
                    second.fail("too late");
                    Pacegate.scenario("unknown").step("ignored").stop();
                    Pacegate.start("forgotten");
                    Pacegate.span("never closed");
                });
    }

    static void awkwardValues() throws Exception {
        String text = "\"\\\n\0\u2028\u00e9\ud83d\ude00";
        List<Object> cycle = new ArrayList<>();
        cycle.add(cycle);
        Pacegate.measure(
                text,
                scenario -> {
                    scenario.metric("nan", Double.NaN, "ms").metric("tiny", 1e-9, "s").step("");
                    Pacegate.record("numbers", new double[] {Double.NaN, 1.5}, Long.MAX_VALUE);
                    Pacegate.record("half", "\ud83d", null);
                    Pacegate.record("cycle", cycle, Collections.singletonMap(1, true));
                    cycle.clear();
                });
    }

    static void watchesTheFile() throws Exception {
        File file = new File((String) ARGUMENTS.get("pacegate.output"), "telemetry.jsonl");
        Scenario outer = Pacegate.start("outer");
        Pacegate.configure(ARGUMENTS);
        Pacegate.start("inner").stop();
        Thread.sleep(100);
        System.out.println(file.exists());
        outer.stop();
    }

    static void sections() throws Exception {
        Pacegate.measure(
                "traced",
                scenario -> {
                    Span outer = Pacegate.span("outer");
                    Span request = Pacegate.asyncSpan("request");
                    Span inner = Pacegate.span(String.join("", Collections.nCopies(200, "x")));
                    Thread callback = new Thread(request::close);
                    callback.start();
                    callback.join();
                    outer.close();
                    inner.close();
                    inner.close();
                });
    }

    static void settings() {
        System.out.println(Pacegate.flag("new_list", false) + " " + Pacegate.flag("other", true));
        System.out.println(Pacegate.mockUrl("https://api.example.com"));
        Pacegate.sustainPerformance(new Window());
    }

    static void allocations() {
        com.sun.management.ThreadMXBean threads =
                (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long thread = Thread.currentThread().getId();
        long before = 0;
        for (int call = 0; call <= 10_000; call++) {
            Scenario scenario = Pacegate.start("a").step("b").metric("c", 1, "d");
            scenario.metadata("e", "f");
            Pacegate.span("g").child("h").close();
            Pacegate.record("i", "j", "k");
            scenario.stop();
            if (call == 0) {
                before = threads.getThreadAllocatedBytes(thread);
            }
        }
        System.out.println((threads.getThreadAllocatedBytes(thread) - before) / 10_000);
    }
}
