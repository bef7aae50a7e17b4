/* Draws with four fragment shaders, which Mesa's llvmpipe compiles to machine code. It needs no display. */
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES2/gl2.h>
#include <stdio.h>

enum { SIDE = 256, ROUNDS = 60, SHADERS = 4 };

static void attach(GLuint program, GLenum kind, const char *source)
{
    GLuint shader = glCreateShader(kind);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

static GLuint make_program(const char *step)
{
    char source[512];
    snprintf(source, sizeof source,
             "precision highp float; void main() { vec2 c = gl_FragCoord.xy / 256., z = c;"
             "for (int i = 0; i < 40; i++) z = %s; gl_FragColor = vec4(z, 0, 1); }",
             step);
    GLuint program = glCreateProgram();
    attach(program, GL_VERTEX_SHADER, "attribute vec4 corner; void main() { gl_Position = corner; }");
    attach(program, GL_FRAGMENT_SHADER, source);
    glLinkProgram(program);
    return program;
}

int main(void)
{
    static const char *const steps[SHADERS] = {"vec2(z.x * z.x - z.y * z.y, 2. * z.x * z.y) * .5 + c",
                                               "sin(z.yx) + c", "fract(z * 3.7 + c)", "normalize(z.yx + c)"};
    static const float corners[] = {-1, -1, 3, -1, -1, 3};
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    EGLConfig config;
    EGLint count;
    if (!eglInitialize(display, NULL, NULL) ||
        !eglChooseConfig(display, (EGLint[]){EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_NONE}, &config, 1,
                         &count))
        return 1;
    EGLSurface surface =
        eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, SIDE, EGL_HEIGHT, SIDE, EGL_NONE});
    EGLContext context =
        eglCreateContext(display, config, NULL, (EGLint[]){EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE});
    if (!eglMakeCurrent(display, surface, surface, context))
        return 1;
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, corners);
    glEnableVertexAttribArray(0);
    for (int i = 0; i < SHADERS; i++) {
        glUseProgram(make_program(steps[i]));
        for (int round = 0; round < ROUNDS; round++) {
            glDrawArrays(GL_TRIANGLES, 0, 3);
            glFinish();
        }
    }
    return 0;
}
