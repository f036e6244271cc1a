package dev.pacegate.harness;

import java.util.Collections;
import java.util.Map;

/**
 * Times journeys inside an app, for Pacegate to compare.
 *
 * <p>Any thread may call any method. Until {@link #configure} is given an output folder the harness
 * is off: starting a scenario or a span then reads one field, and allocates nothing.
 */
public final class Pacegate {
    /** One iteration of a test. */
    public interface Action {
        void run() throws Exception;
    }

    /** What {@link #measure} times. */
    public interface Journey {
        void run(Scenario scenario) throws Exception;
    }

    private static volatile Settings settings = new Settings(Collections.emptyMap());
    private static volatile Session session;

    private Pacegate() {}

    /**
     * Takes the agent's arguments: the instrumentation's {@code Bundle}, the extras of a start
     * intent, or a {@code Map}. Giving the same ones again, or null, changes nothing.
     */
    public static synchronized void configure(Object arguments) {
        if (arguments == null) {
            return;
        }
        Settings given =
                new Settings(
                        arguments instanceof Map
                                ? (Map<?, ?>) arguments
                                : Android.bundleToMap(arguments));
        if (!given.sameAs(settings)) {
            settings = given;
            session = given.output == null ? null : new Session(given.output);
        }
    }

    /** Whether anything is being recorded. Check it before building a costly argument. */
    public static boolean isOn() {
        return session != null;
    }

    /** The value that the agent gave a feature flag, or else the app's own. */
    public static boolean flag(String name, boolean otherwise) {
        Boolean given = settings.flags.get(name);
        return given == null ? otherwise : given;
    }

    /** The mock server's address, such as {@code http://127.0.0.1:8787}, or else the app's own. */
    public static String mockUrl(String otherwise) {
        String given = settings.mockUrl;
        return given == null ? otherwise : given;
    }

    /**
     * While on, asks Android to hold the clocks at a level that it can sustain, for as long as this
     * {@code android.view.Window} is visible. Call it on the main thread.
     */
    public static void sustainPerformance(Object window) {
        if (isOn()) {
            Android.sustainPerformance(window);
        }
    }

    /** Times the whole of a journey, in each warm-up and iteration. */
    public static void measure(String name, Journey journey) throws Exception {
        repeat(
                () -> {
                    Scenario scenario = start(name);
                    journey.run(scenario);
                    scenario.stop();
                });
    }

    /**
     * Runs each warm-up and iteration of an action, in which the test or the app starts and stops
     * scenarios. One that is still open when the action returns is abandoned. If the action throws,
     * the scenarios of that iteration have failed, and the loop ends. While off, it runs once.
     */
    public static void repeat(Action action) throws Exception {
        Settings given = settings;
        Session on = session;
        int times = on == null ? 1 : given.warmups + given.iterations;
        for (int index = 0; index < times; index++) {
            if (given.mockUrl != null) {
                MockServer.reset(given.mockUrl);
            }
            if (on == null) {
                action.run();
            } else {
                on.iterate(action, index, index < given.warmups);
            }
        }
    }

    /** Starts timing a scenario. An open one of the same name is abandoned. */
    public static Scenario start(String name) {
        Session on = session;
        return on == null ? Scenario.OFF : on.start(name);
    }

    /** The open scenario of that name, or else one that ignores every call. */
    public static Scenario scenario(String name) {
        Session on = session;
        return on == null ? Scenario.OFF : on.find(name);
    }

    /** Opens a span in the newest open scenario, under this thread's innermost open span. */
    public static Span span(String name) {
        return newest().span(name, null, true);
    }

    /** Opens a span that any thread may close, as a callback or a coroutine does. */
    public static Span asyncSpan(String name) {
        return newest().span(name, null, false);
    }

    /** Records what a function was given and what it returned, in the newest open scenario. */
    public static void record(String name, Object input, Object output) {
        newest().record(name, input, output);
    }

    private static Scenario newest() {
        Session on = session;
        return on == null ? Scenario.OFF : on.newest();
    }
}
