package dev.pacegate.harness;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One iteration of a journey. The first call of stop, fail or abandon ends it. */
public final class Scenario {
    static final Scenario OFF = new Scenario(null, "", "", 0, false);

    final String name;
    /** Whether a system trace was running when it started. */
    final boolean traced;

    private final Session session;
    private final String id;
    private final int iteration;
    private final boolean warmup;
    private final List<String> stepNames = new ArrayList<>();
    private final List<Long> stepStartsNs = new ArrayList<>();
    private final Map<String, String> metadata = new LinkedHashMap<>();
    private final List<Span> spans = new ArrayList<>();
    private final List<Json> metricsAndCalls = new ArrayList<>();
    private final long startNs;
    private long endNs;
    /** Null while it is open. */
    private volatile String status;

    Scenario(Session session, String name, String id, int iteration, boolean warmup) {
        this.session = session;
        this.name = String.valueOf(name);
        this.id = id;
        this.iteration = iteration;
        this.warmup = warmup;
        this.status = session == null ? "off" : null;
        this.traced = session != null && Android.isTracing();
        this.startNs = session == null ? 0 : System.nanoTime();
    }

    /** The correlation id, new for each iteration. Empty while the harness is off. */
    public String getId() {
        return id;
    }

    /** Begins a step, which lasts until the next one or the end of the scenario. */
    public Scenario step(String name) {
        if (isOpen()) {
            synchronized (this) {
                if (isOpen()) {
                    stepNames.add(name);
                    stepStartsNs.add(System.nanoTime());
                }
            }
        }
        return this;
    }

    /** Attaches a note, which is kept with the iteration and never compared. */
    public Scenario metadata(String key, Object value) {
        if (isOpen()) {
            note(key, String.valueOf(value));
        }
        return this;
    }

    /** Adds a metric of your own. NaN and the infinities are not measurements, and are left out. */
    public Scenario metric(String name, double value, String unit) {
        if (isOpen() && !Double.isNaN(value) && !Double.isInfinite(value)) {
            add(metricLine(name, value, unit));
        }
        return this;
    }

    /** Ends it well. Only such an iteration is a sample. */
    public void stop() {
        end("ok", null);
    }

    /** Ends it because the journey went wrong. */
    public void fail(String reason) {
        end("failed", reason);
    }

    /** Ends it because the journey was left, or no longer applies. */
    public void abandon(String reason) {
        end("abandoned", reason);
    }

    Span span(String name, Span parent, boolean nests) {
        if (!isOpen()) {
            return Span.OFF;
        }
        Span span;
        synchronized (this) {
            span = new Span(this, spans.size(), name, parent, nests);
            spans.add(span);
        }
        span.enter();
        return span;
    }

    void record(String name, Object input, Object output) {
        if (isOpen()) {
            // Turned into text at once, since the app may go on to change these objects.
            add(about("call", name).put("input", input).put("output", output));
        }
    }

    /** Turns an ended scenario into a failure, because its test threw. */
    synchronized void overrule(String reason) {
        status = "failed";
        note("reason", reason);
    }

    synchronized void appendLines(StringBuilder out, Map<String, Integer> memoryKb) {
        Json.line("scenario", name)
                .put("id", id)
                .put("iteration", iteration)
                .put("warmup", warmup)
                .put("status", status)
                .put("start_ns", startNs)
                .put("end_ns", endNs)
                .put("steps", steps())
                .put("metadata", metadata)
                .appendLineTo(out);
        for (Span span : spans) {
            span.line(endNs).appendLineTo(out);
        }
        for (Json line : metricsAndCalls) {
            line.appendLineTo(out);
        }
        for (Map.Entry<String, Integer> memory : memoryKb.entrySet()) {
            metricLine(memory.getKey(), memory.getValue(), "KB").appendLineTo(out);
        }
    }

    private boolean isOpen() {
        return status == null;
    }

    private void end(String outcome, String reason) {
        if (!isOpen()) {
            return;
        }
        // The session's lock comes first everywhere. It is free: nothing is written while timing.
        synchronized (session) {
            synchronized (this) {
                if (!isOpen()) {
                    return;
                }
                endNs = System.nanoTime();
                status = outcome;
                if (reason != null) {
                    note("reason", reason);
                }
            }
            session.ended(this);
        }
    }

    private synchronized void note(String key, String value) {
        metadata.put(key, value);
    }

    private synchronized void add(Json line) {
        metricsAndCalls.add(line);
    }

    private Json about(String type, String subject) {
        return Json.line(type, subject).put("scenario", Json.name(name)).put("id", id);
    }

    private Json metricLine(String metric, Number value, String unit) {
        return about("metric", metric).put("value", value).put("unit", unit);
    }

    private List<Json> steps() {
        List<Json> steps = new ArrayList<>();
        for (int index = 0; index < stepNames.size(); index++) {
            boolean last = index + 1 == stepNames.size();
            steps.add(
                    new Json()
                            .put("name", Json.name(stepNames.get(index)))
                            .put("start_ns", stepStartsNs.get(index))
                            .put("end_ns", last ? endNs : stepStartsNs.get(index + 1)));
        }
        return steps;
    }
}
