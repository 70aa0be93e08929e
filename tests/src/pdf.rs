//! Makes PDFs.

/// A PDF with a page for each text. The pages inherit their size and font.
pub fn pdf_of_pages(texts: &[String]) -> String {
    let kids: Vec<String> = (0..texts.len()).map(|page| format!("{} 0 R", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!(
            "<</Type/Pages/Kids[{}]/Count {}/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>>>",
            kids.join(" "),
            kids.len()
        ),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    for text in texts {
        let lines: String = text.lines().map(|line| format!("({line}) Tj T* ")).collect();
        let content = format!("BT /F 12 Tf 14 TL 20 760 Td {lines}ET");
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut offsets) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (index, object) in objects.iter().enumerate() {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    format!(
        "{file}xref\n0 {size}\n{offsets}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF",
        file.len()
    )
}
