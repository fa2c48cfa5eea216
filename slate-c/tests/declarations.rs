//! Writes the declarations of the header and the Fortran module from `src/exports.rs`. The test fails if it has changed either.

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

/// A type's alias, and its declarations in C and Fortran. A name goes in the place of `@`.
const TYPES: &[(&str, &str, &str)] = &[
    ("Int", "int @", "integer(c_int), value :: @"),
    ("Letter", "char @", "character(kind=c_char), value :: @"),
    ("Factor", "double _Complex @", "complex(c_double_complex), value :: @"),
    ("Handle", "const slate_context *@", "type(c_ptr), value :: @"),
    ("NewHandle", "slate_context **@", "type(c_ptr), intent(out) :: @"),
    ("OldHandle", "slate_context *@", "type(c_ptr), value :: @"),
    ("Matrix", "const slate_matrix *@", "type(slate_matrix) :: @"),
    ("OptionalMatrix", "const slate_matrix *@", "type(slate_matrix), optional :: @"),
    ("OptionalRange", "const slate_range *@", "type(slate_range), intent(in), optional :: @"),
    ("OptionalCount", "int *@", "integer(c_int), intent(out), optional :: @"),
    ("Ints", "const int *@", "integer(c_int), intent(in) :: @(*)"),
    ("NewInts", "int *@", "integer(c_int), intent(inout) :: @(*)"),
    ("OptionalNewInts", "int *@", "integer(c_int), intent(inout), optional :: @(*)"),
    ("NewDoubles", "double *@", "real(c_double), intent(inout) :: @(*)"),
    ("NewText", "char *@", "character(kind=c_char), intent(out) :: @(*)"),
    ("Singles", "float *@", "real(c_float), target :: @(1, *)"),
    ("Doubles", "double *@", "real(c_double), target :: @(1, *)"),
    ("SingleComplexes", "float _Complex *@", "complex(c_float_complex), target :: @(1, *)"),
    ("DoubleComplexes", "double _Complex *@", "complex(c_double_complex), target :: @(1, *)"),
];

/// The same for results.
const RESULTS: &[(&str, &str, &str)] = &[
    ("", "void @", ""),
    ("Status", "int @", "integer(c_int) :: @"),
    ("Int", "int @", "integer(c_int) :: @"),
    ("Descriptor", "slate_matrix @", "type(slate_matrix) :: @"),
    ("Text", "const char *@", "type(c_ptr) :: @"),
];

struct Function<'a> {
    comment: String,
    name: &'a str,
    /// Names and types.
    parameters: Vec<(&'a str, &'a str)>,
    result: &'a str,
}

fn functions(source: &str) -> Vec<Function<'_>> {
    let parts = Vec::from_iter(source.split("#[unsafe(no_mangle)]\nextern \"C\" fn "));
    let functions = parts.windows(2).map(|pair| {
        let (name, rest) = pair[1].split_once('(').unwrap();
        let (parameters, rest) = rest.split_once(')').unwrap();
        Function {
            comment: pair[0].rsplit("\n\n").next().unwrap().replace("///", ""),
            name,
            parameters: parameters.split(',').filter_map(|parameter| parameter.trim().split_once(": ")).collect(),
            result: rest.split('{').next().unwrap().trim_matches([' ', '-', '>']),
        }
    });
    functions.collect()
}

/// In C and in Fortran.
fn declare(table: &[(&str, &str, &str)], name: &str, alias: &str) -> [String; 2] {
    let &(_, c, fortran) = table.iter().find(|(known, ..)| *known == alias).expect(alias);
    [c, fortran].map(|pattern| pattern.replace('@', name))
}

/// `items`, with spaces between them, in lines of at most 120 columns.
fn filled<'a>(items: impl Iterator<Item = &'a str>, first: &str, others: &str) -> String {
    let mut text = first.to_owned();
    for item in items {
        let is_full = text.lines().last().map_or(0, str::len) + item.len() > 116;
        text += &if is_full { format!("\n{others} {item}") } else { format!(" {item}") };
    }
    text
}

fn in_c(Function { comment, name, parameters, result }: &Function<'_>) -> String {
    let list =
        Vec::from_iter(parameters.iter().map(|(name, alias)| declare(TYPES, name, alias)[0].clone())).join(",\n");
    let declaration =
        format!("{}({});", declare(RESULTS, name, result)[0], if list.is_empty() { "void" } else { &list });
    format!(
        "\n{} */\n{}\n",
        filled(comment.split_whitespace(), "/*", " *"),
        filled(declaration.lines(), "", "   ").trim_start()
    )
}

fn in_fortran(Function { comment, name, parameters, result }: &Function<'_>) -> String {
    let kind = if result.is_empty() { "subroutine" } else { "function" };
    let names = Vec::from_iter(parameters.iter().map(|&(name, _)| name)).join(", ");
    let declarations =
        parameters.iter().map(|(name, alias)| declare(TYPES, name, alias)).chain([declare(RESULTS, name, result)]);
    let body: String =
        declarations.filter(|[_, line]| !line.is_empty()).map(|[_, line]| format!("            {line}\n")).collect();
    let comment = filled(comment.split_whitespace(), "        !", "        !");
    format!(
        "\n{comment}\n        {kind} {name}({names}) bind(c)\n            import\n{body}        end {kind} {name}\n"
    )
}

#[test]
fn the_header_and_the_module_declare_every_export() {
    let source = std::fs::read_to_string(format!("{FOLDER}/src/exports.rs")).unwrap();
    let functions = functions(&source);
    let update = |file: &str, declaration: fn(&Function<'_>) -> String| {
        let path = format!("{FOLDER}/include/{file}");
        let old = std::fs::read_to_string(&path).unwrap();
        let start = old.find("Generated from here on.").unwrap();
        let start = start + old[start..].find('\n').unwrap();
        let end = old[..old.find("Generated up to here.").unwrap()].rfind('\n').unwrap();
        let new = format!("{}\n{}{}", &old[..start], String::from_iter(functions.iter().map(declaration)), &old[end..]);
        let is_current = new == old;
        if !is_current {
            std::fs::write(&path, new).unwrap();
        }
        is_current
    };
    assert!(
        [update("slate.h", in_c), update("slate.f90", in_fortran)] == [true; 2],
        "include/ was stale, and has been written anew"
    );
}
