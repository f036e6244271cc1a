// Paste into the app module's build.gradle.kts, with the import at the top. Each variant gets a
// task, such as pacegateRelease. It needs `pacegate` on the PATH, PACEGATE_URL and PACEGATE_TOKEN.
import com.android.build.api.artifact.SingleArtifact

@UntrackedTask(because = "The verdict comes from the lab")
abstract class PacegateSubmit : DefaultTask() {
    @get:InputDirectory abstract val app: DirectoryProperty
    @get:InputDirectory @get:Optional abstract val tests: DirectoryProperty
    @get:InputFile @get:Optional abstract val mapping: RegularFileProperty
    @get:Input abstract val options: ListProperty<String>
    @get:OutputDirectory abstract val reports: DirectoryProperty
    @get:javax.inject.Inject abstract val processes: ExecOperations

    @TaskAction
    fun submit() {
        val out = reports.get().asFile
        val testApk = tests.orNull?.asFile?.listFiles()?.single { it.extension == "apk" }
        val command = listOfNotNull(
            "pacegate", "submit", "--wait", "--out=$out", "--after=${app.get().asFile}",
            testApk?.let { "--tests=$it" },
            mapping.orNull?.let { "--after-mapping=${it.asFile}" },
        ) + options.get()
        val code = processes.exec {
            commandLine(command)
            isIgnoreExitValue = true
        }.exitValue
        when (if (code == 3) out.resolve("no-verdict.txt").readText().trim() else "$code") {
            "0", "ignore" -> Unit
            "warn" -> logger.warn("Pacegate has no verdict, so this change may be slower.")
            else -> throw GradleException("Pacegate did not pass this build (exit code $code).")
        }
    }
}

androidComponents.onVariants { variant ->
    tasks.register<PacegateSubmit>("pacegate" + variant.name.replaceFirstChar { it.uppercase() }) {
        group = "verification"
        description = "Measures the ${variant.name} build in the Pacegate lab."
        app.set(variant.artifacts.get(SingleArtifact.APK))
        variant.androidTest?.let { tests.set(it.artifacts.get(SingleArtifact.APK)) }
        mapping.set(variant.artifacts.get(SingleArtifact.OBFUSCATION_MAPPING_FILE))
        reports.set(layout.buildDirectory.dir("reports/pacegate/${variant.name}"))
        options.addAll("--project=chat", "--suite=${rootDir.resolve("pacegate.toml")}")
    }
}
